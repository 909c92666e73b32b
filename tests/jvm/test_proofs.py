import subprocess

from jvm.projects import JUNIT4, break_test, grid, pom

RUN = ["org.junit.runner.JUnitCore", "p.ATest", "p.BTest", "p.CTest", "p.RateTest"]
RATES = """public class RateTest {
    @Test public void limit() { assertEquals(3, Limits.MOST); }
    @Test public void rate() throws Exception { assertEquals('7', getClass().getResourceAsStream("/rate.txt").read()); }
}"""


def test_a_method_a_copied_constant_and_a_resource_are_each_proven(new_project, need):
    project = new_project("junit4")
    grid(project, JUNIT4)
    project.main(Limits="public class Limits {\n    public static final int MOST = 3;\n}\n")
    project.tests(JUNIT4, RateTest=RATES)
    project.write("src/test/resources/rate.txt", "7\n")
    project.compile()
    project.java(*RUN)
    break_test(project, "BTest#test1")
    project.edit("Code.java", 'return "c2"', 'return "c2".trim()')
    project.edit("Code.java", "Code {\n", "Code {\nstatic int unused() {\nreturn 1; }\n")
    project.edit("Limits.java", "3", "4")
    project.edit("rate.txt", "7", "8")
    project.compile()
    output = project.java(*RUN, status=1)
    assert '+public static String b1() { return "wrong"; }' in output
    assert "1 changed line that no test ran: src/main/java/p/Code.java:4" in output

    assert "+    public static final int MOST = 4;" in output
    found = project.query("prove", "--prove-time=600")["proofs"]
    proofs = {proof["test"]: (proof["verdict"], *proof["edits"]) for proof in found}
    assert {test: [part.partition("(")[0] for part in proof] for test, proof in proofs.items()} == {
        "p.BTest#test1": ["proven", "p.Code#b1"],
        "p.RateTest#limit": ["proven", "p.Limits#MOST"],
        "p.RateTest#rate": ["proven", "src/test/resources/rate.txt"],
    }
    for cause in project.query("triage")["causes"]:
        subprocess.run([need("patch"), "-p1"], cwd=project.root, input=cause["proof"]["patch"], text=True, check=True)
    project.compile()
    project.java(*RUN)
    project.edit("Code.java", '"c2".trim()', '"c3"')
    project.compile()
    assert "with this edit undone, it passes" in project.java(*RUN, options=["--prove"], status=1)


def test_trials_use_the_builds_encoding_and_its_filters(new_project):
    project = new_project()
    filtered = "<resources><resource><directory>src/main/resources</directory><filtering>true</filtering></resource>"
    text = pom(["junit:junit:4.13.2"]).replace("<build>", f"<build>{filtered}</resources>")
    encoding = "<project.build.sourceEncoding>windows-1252</project.build.sourceEncoding>"
    project.write("pom.xml", text.replace("<properties>", f"<properties>{encoding}"))
    project.write("src/main/resources/name.txt", "${project.artifactId} 5")
    read = 'new String(getClass().getResourceAsStream("/name.txt").readAllBytes())'
    project.tests(
        JUNIT4,
        ShopTest=f"""public class ShopTest {{
            @Test public void name() throws Exception {{ assertEquals("app 5", {read}); }}
            @Test public void price() {{ assertEquals("5\\u20ac", Price.text()); }}
        }}""",
    )
    price = project.root / "src/main/java/p/Price.java"
    price.parent.mkdir(parents=True)
    price.write_text('package p; class Price {\nstatic String text() {\nreturn "5€";\n}\n}', "windows-1252")
    project.redfirst("run", "--", "mvn", "-q", "test")
    price.write_bytes(price.read_bytes().replace(b"5", b"6"))
    project.edit("name.txt", "5", "6")
    project.redfirst("run", "--", "mvn", "-q", "test", status=1)
    proofs = project.query("prove", "--prove-time=600")["proofs"]
    assert sorted((proof["verdict"], *proof["edits"]) for proof in proofs) == [
        ("proven", "p.Price#text()Ljava/lang/String;"),
        ("proven", "src/main/resources/name.txt"),
    ]


def test_edits_are_not_cleared_where_trials_cannot_compile_as_the_build_did(new_project):
    project = new_project("junit4")
    project.main(Price='class Price {\nstatic String text() {\nreturn "5é";\n}\n}')
    test = '@Test public void price() { assertEquals("5\\u00c3\\u00a9", Price.text()); }'
    project.tests(JUNIT4, ShopTest=f"public class ShopTest {{ {test} }}")
    project.compile("-encoding", "ISO-8859-1")
    project.java(RUN[0], "p.ShopTest")
    project.edit("Price.java", "5", "6")
    project.compile("-encoding", "ISO-8859-1")
    project.java(RUN[0], "p.ShopTest", status=1)
    [proof] = project.query("prove", "--prove-time=600")["proofs"]
    assert proof["verdict"] == "undecided"
    assert "trials cannot build src/main/java/p/Price.java as the build does" in str(proof)
