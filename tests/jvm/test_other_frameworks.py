"""One small project each for TestNG, Cucumber, Spock, Kotlin, Lombok and an engine that redfirst does not know."""

import os
import subprocess

from jvm.projects import CONSOLE, GRID, JUNIT4, JUPITER, QUICK, break_test, grid, method_of, notices

TESTNG = "import org.testng.annotations.*; import static org.testng.Assert.*;"
ENGINE = """import org.junit.platform.engine.*; import org.junit.platform.engine.support.descriptor.*;
import org.junit.platform.engine.support.hierarchical.*;
public class Steps extends HierarchicalTestEngine<EngineExecutionContext> {
    static class Step extends AbstractTestDescriptor implements Node<EngineExecutionContext> {
        Step(UniqueId id, String name) { super(id.append("step", name), name); }
        public Type getType() { return Type.TEST; }
        public EngineExecutionContext execute(EngineExecutionContext context, DynamicTestExecutor executor) {
            Log.ran(getDisplayName().equals("last") ? Code.last() : getDisplayName());
            return context;
        }
    }
    public String getId() { return "steps"; }
    protected EngineExecutionContext createExecutionContext(ExecutionRequest request) {
        return new EngineExecutionContext() { };
    }
    public TestDescriptor discover(EngineDiscoveryRequest request, UniqueId id) {
        TestDescriptor root = new EngineDescriptor(id, "Steps");
        root.addChild(new Step(id, "first"));
        root.addChild(new Step(id, "last"));
        return root;
    }
}"""


def test_testng(new_project, frameworks):
    project = new_project()
    project.jars += frameworks["testng"]
    grid(project, TESTNG)
    project.main(Till="public class Till { static int open() { return 1; } static int pay() { return 2; } }")
    project.tests(
        TESTNG,
        ChainTest="""public class ChainTest {
            @Test public void start() { Log.ran(); }
            @Test(dependsOnMethods = "start") public void end() { Log.ran(); Till.pay(); }
        }""",
        RankedTest="""public class RankedTest {
            @Test(priority = 1) public void one() { Log.ran(); }
            @Test(priority = 2) public void another() { Log.ran(); Till.pay(); }
        }""",
        SetUpTest="""public class SetUpTest {
            @BeforeClass public void open() { assertEquals(Till.open(), 1); }
            @Test public void test() { Log.ran(); }
        }""",
    )
    classes = ",".join(f"p.{name}Test" for name in ("A", "B", "C", "Chain", "Ranked", "SetUp"))

    def run(*options, status=0):
        project.compile()
        words = ["org.testng.TestNG", "-usedefaultlisteners", "false", "-testclass", classes]
        return project.java(*words, options=options, status=status)

    assert notices(run()) == []
    assert {test: project.covered()[test] for test in GRID} == {test: {f"Code#{method_of(test)}"} for test in GRID}
    break_test(project, "CTest#test2")
    project.edit("Till.java", "return 1; } static int pay() { return 2", "return 0; } static int pay() { return 3")
    run("--affected", status=3)
    assert sorted(project.ran) == [
        "CTest#test2",
        "ChainTest#end",
        "ChainTest#start",
        "RankedTest#another",
        "RankedTest#one",
    ]
    assert project.ran.index("RankedTest#one") < project.ran.index("RankedTest#another")
    assert sorted(project.suspects()) == [["p.Code#c2"], ["p.Till#open"]]
    project.redfirst("replay", "BTest#test2", "ChainTest#end", "BTest#test1")
    assert project.ran == ["BTest#test2", "ChainTest#start", "ChainTest#end", "BTest#test1"]


def test_cucumber_scenarios_have_lasting_names(new_project, frameworks):
    project = new_project("junit5")
    project.jars += frameworks["cucumber"]
    step = '@io.cucumber.java.en.Then("it says {word}") public void says(String word) { Log.ran(word); }'
    project.tests("", Steps=f"public class Steps {{ {step} }}")
    outline = "Scenario Outline: Many\n Then it says <word>\n Examples:\n | word |\n | three |\n"
    project.write("src/test/resources/p/a.feature", "Feature: A\n" + "Scenario: Same\n Then it says one\n" * 2)
    project.write("src/test/resources/p/b.feature", f"Feature: B\nScenario: Same\n Then it says two\n{outline}")
    project.compile()

    def run(*options):
        project.java(CONSOLE, "execute", "--details=none", "-p", "p", "--config=cucumber.glue=p", options=options)
        return {test["name"]: test["id"] for test in project.query("tests")["tests"]}

    ids = run()
    many = "p/b.feature#Many / Examples / Example #1.1"
    assert sorted(ids) == ["p/a.feature#Same", "p/a.feature#Same (2)", many, "p/b.feature#Same"]
    project.edit("b.feature", "Feature: B", "# Moved down.\nFeature: B")
    assert run("--affected") == ids
    assert sorted(project.ran) == ["three", "two"]


def test_spock_features_keep_their_order_and_names(new_project, frameworks):
    project = new_project("junit5")
    project.jars += frameworks["spock"]
    project.main(
        Cart="public class Cart { int cents; public void add() { cents += 3; } public int pay() { return cents; } }"
    )
    project.write(
        "src/test/groovy/p/CartSpec.groovy",
        """package p
        @spock.lang.Stepwise class CartSpec extends spock.lang.Specification {
            @spock.lang.Shared Cart cart = new Cart()
            def "takes an item"() { when: cart.add(); then: true }
            def "is paid for (in full)"() { expect: cart.pay() == 3 }
        }""",
    )
    project.compile()
    compiler = ["org.codehaus.groovy.tools.FileSystemCompiler", "-d", "specs", "src/test/groovy/p/CartSpec.groovy"]
    project.call("java", QUICK, "-cp", project.class_path(), *compiler, status=0)
    project.jars.append(project.root / "specs")
    words = [CONSOLE, "execute", "--details=none", "-c", "p.CartSpec"]
    project.java(*words)
    project.edit("Cart.java", "return cents;", "return Math.max(cents, 0);")
    project.compile()

    assert notices(project.java(*words, options=["--affected"])) == []

    assert list(project.outcomes().items()) == [
        ("CartSpec#takes an item", "p"),
        ("CartSpec#is paid for (in full)", "p"),
    ]


def test_an_unknown_engine_keeps_its_order(new_project):
    project = new_project("junit5")
    project.main(Code='public class Code { static String last() { return "last"; } }')
    project.tests("", Steps=ENGINE)
    project.write("src/test/resources/META-INF/services/org.junit.platform.engine.TestEngine", "p.Steps")
    project.compile()
    project.console()
    project.edit("Code.java", '"last"', '"last".trim()')
    project.compile()
    project.console(options=["--affected"])
    assert project.ran == ["first", "last"]


def test_kotlin_edits_point_to_their_source(new_project, frameworks):
    project = new_project("junit4")
    project.jars += [jar for jar in frameworks["kotlin"] if jar.name.startswith("kotlin-stdlib")]
    project.write("src/main/kotlin/Money.kt", "package p\n\ninline fun taxed(net: () -> Int) = net() * 120 / 100\n")
    project.write(
        "src/main/kotlin/Tills.kt",
        """package p
        import kotlin.coroutines.*
        class Till {
            fun goods() = taxed { 100 }
            fun nothing() = taxed { 0 }
            fun bags(count: Int = 2) = count
            fun bagsAsUsual() = bags()
            suspend fun one() = 1
            suspend fun later() = one() + 30
            fun waited(): Int {
                var got = 0
                suspend { later() }.startCoroutine(Continuation(EmptyCoroutineContext) { got = it.getOrThrow() })
                return got
            }
        }""",
    )
    expected = {"goods": 120, "nothing": 0, "bagsAsUsual": 2, "waited": 31}
    checks = (
        f"@Test public void {name}() {{ assertEquals({n}, new Till().{name}()); }}" for name, n in expected.items()
    )
    project.tests(JUNIT4, TillTest=f"public class TillTest {{ {' '.join(checks)} }}")
    project.jars.append(project.root / "build/classes/kotlin/main")

    def run(status):
        compiler = [
            "-cp",
            os.pathsep.join(map(str, frameworks["kotlin"])),
            "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler",
        ]
        words = ["-no-stdlib", "-no-reflect", "-cp", project.jars[-2], "-d", project.jars[-1], "src/main/kotlin"]
        subprocess.run(["java", QUICK, "-XX:+UseSerialGC", *compiler, *words], cwd=project.root, check=True)
        project.compile()
        return project.java("org.junit.runner.JUnitCore", "p.TillTest", status=status)

    run(0)
    project.edit("Money.kt", "net() * 120", "net().let { it + 0 } * 125")
    project.edit("Tills.kt", "Int = 2", "Int = 3")
    project.edit("Tills.kt", "+ 30", "+ 40")
    output = run(1)

    assert sorted(project.suspects()) == [["p.MoneyKt#taxed"], ["p.Till#bags$default"], ["p.Till#later"]]
    for place in ("taxed(Function0)  Money.kt:3", "default arguments  Tills.kt:6", "Tills.kt:9"):
        assert place in output


def test_lomboks_methods_point_to_their_source(new_project, frameworks):
    project = new_project("junit5")
    project.jars += frameworks["lombok"]
    project.main(Box="@lombok.Builder @lombok.Getter public class Box {\n @lombok.Builder.Default int size = 2;\n}")
    project.tests(
        JUPITER, BoxTest="class BoxTest { @Test void test() { assertEquals(2, Box.builder().build().getSize()); } }"
    )
    project.compile("-processorpath", frameworks["lombok"][0])
    project.console()
    project.edit("Box.java", "= 2", "= 3")
    project.compile("-processorpath", frameworks["lombok"][0])
    assert "Box.size  Box.java:3" in project.console(status=1)
