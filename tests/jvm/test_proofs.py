import subprocess

from jvm.projects import JUNIT4, break_test, grid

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
