"""Each kind of JUnit test: its name, its outcome, what it is credited with, and its place."""

import pytest
from jvm.projects import GRID, JUNIT3, JUNIT4, JUPITER, break_test, grid, notices

CODE = "public class Code {\n" + "".join(f"static int {name}() {{ return 1; }}\n" for name in "abcdefghs") + "}"


def credits(**letters):
    return {test.replace("_", "#"): {f"Code#{letter}" for letter in text} for test, text in letters.items()}


@pytest.mark.parametrize("version", ["junit5", "junit6"])
def test_jupiter(new_project, version):
    project = new_project(version)
    project.main(Code=CODE)
    project.tests(
        JUPITER,
        Base="""abstract class Base {
            @Test void inherited() { Log.ran(getClass().getName() + "#inherited"); Code.a(); }
            @Nested class Inner { @Test void deep() { Log.ran("Inner#deep"); Code.b(); } }
        }""",
        OneTest="class OneTest extends Base { @BeforeAll static void setUp() { Code.s(); } }",
        TwoTest="class TwoTest extends Base { }",
        KindsTest="""class KindsTest {
            @ParameterizedTest @ValueSource(ints = {0, 1})
            void cases(int n) { Log.ran(); assertEquals(1, n == 0 ? Code.c() : Code.d()); }
            @TestFactory java.util.List<DynamicTest> made() {
                Log.ran();
                return java.util.List.of(DynamicTest.dynamicTest("e", () -> assertEquals(1, Code.e())));
            }
            @Test @Disabled void off() { }
            @Test void assumes() { Assumptions.assumeTrue(false); }
        }""",
        EachTest="""@ParameterizedClass @ValueSource(ints = {0, 1}) class EachTest {
            @Parameter int n;
            @Test void each() { Log.ran(); assertEquals(1, n == 0 ? Code.f() : Code.g()); }
        }""",
        OrderedTest="""@TestMethodOrder(MethodOrderer.OrderAnnotation.class) class OrderedTest {
            @Test @Order(2) void a() { Log.ran(); assertEquals(1, Code.h()); }
            @Test @Order(1) void z() { Log.ran(); }
        }""",
    )
    project.compile()
    assert notices(project.console()) == []
    assert project.covered() == credits(
        OneTest_inherited="as",
        TwoTest_inherited="a",
        KindsTest_cases="cd",
        KindsTest_made="e",
        KindsTest_off="",
        KindsTest_assumes="",
        EachTest_each="fg",
        OrderedTest_a="h",
        OrderedTest_z="",
        **{"OneTest$Inner_deep": "bs", "TwoTest$Inner_deep": "b"},
    )
    assert {test for test, letter in project.outcomes().items() if letter == "s"} == {
        "KindsTest#off",
        "KindsTest#assumes",
    }

    for name in "deh":
        project.edit("Code.java", f"{name}() {{ return 1", f"{name}() {{ return 2")
    project.compile()
    assert notices(project.console(status=1)) == []
    failed = {test for test, letter in project.outcomes().items() if letter == "f"}
    assert failed == {"KindsTest#cases", "KindsTest#made", "OrderedTest#a"}
    assert set(project.ran[:5]) == {*failed, "OrderedTest#z"}
    assert project.ran.index("OrderedTest#z") + 1 == project.ran.index("OrderedTest#a")
    assert sorted(project.suspects()) == [["p.Code#d"], ["p.Code#e"], ["p.Code#h"]]

    order = ["OrderedTest#a", "TwoTest$Inner#deep", "EachTest#each", "TwoTest#inherited", "OrderedTest#z"]
    project.redfirst("replay", *(f"p.{name}" for name in order), status=1)
    assert project.ran == ["OrderedTest#z", "OrderedTest#a", "Inner#deep", *["EachTest#each"] * 2, "TwoTest#inherited"]


@pytest.mark.parametrize("runner", ["junit4", "junit5"])
def test_junit4_in_a_suite(new_project, runner):
    project = new_project(runner)
    project.main(Code=CODE)
    project.tests(
        JUNIT4,
        All="""@RunWith(Suite.class) @Suite.SuiteClasses({Plain.class, Fixed.class, Off.class, Cases.class})
            public class All { static boolean up; @BeforeClass public static void up() { up = Code.s() == 1; } }""",
        Base="public abstract class Base { @Test public void inherited() { Log.ran(); Code.a(); } }",
        Plain="""public class Plain extends Base {
            @Test public void own() { Log.ran(); assertTrue(All.up); Code.b(); }
            @Test @Ignore public void off() { }
        }""",
        Off="@Ignore public class Off { @Test public void never() { } }",
        Fixed="""@FixMethodOrder(MethodSorters.NAME_ASCENDING) public class Fixed {
            @Test public void a() { Log.ran(); }
            @Test public void b() { Log.ran(); assertEquals(1, Code.c()); }
        }""",
        Cases="""@RunWith(Parameterized.class) public class Cases {
            @Parameterized.Parameters(name = "f({0})")
            public static Object[] data() { return new Object[] {0, Code.d()}; }
            @Parameterized.Parameter public int n;
            @Test public void first() { Log.ran(); }
            @Test public void second() { Log.ran(); assertEquals(1, n == 0 ? Code.e() : Code.f()); }
        }""",
    )
    launch = {
        "junit4": ["org.junit.runner.JUnitCore", "p.All"],
        "junit5": ["org.junit.platform.console.ConsoleLauncher", "execute", "-c", "p.All"],
    }[runner]
    project.compile()
    assert notices(project.java(*launch)) == []
    covered = project.covered()
    assert covered["Cases#second"] == {"Code#d", "Code#e", "Code#f", "Code#s"}
    assert covered["Plain#inherited"] == {"Code#a", "Code#s"}
    assert {test for test, letter in project.outcomes().items() if letter == "s"} == {"Plain#off", "Off#never"}

    project.edit("Code.java", "f() { return 1", "f() { return 2")
    project.edit("Code.java", "c() { return 1", "c() { return 2")
    project.compile()
    assert notices(project.java(*launch, status=1)) == []
    assert [test for test in project.ran[:6] if "Cases" in test] == ["Cases#second", "Cases#first"] * 2
    assert [test for test in project.ran[:6] if "Fixed" in test] == ["Fixed#a", "Fixed#b"]

    project.redfirst("replay", "p.Plain#own", "p.Cases#first", "p.Plain#inherited")
    assert project.ran == ["Plain#own", "Cases#first", "Cases#first", "Base#inherited"]


def test_junit3_suites(new_project):
    project = new_project("junit3")
    project.main(Code=CODE)
    project.tests(
        JUNIT3,
        All="""public class All {
            static boolean up;
            public static Test suite() {
                TestSuite steps = new TestSuite();
                steps.addTest(new Steps("testZ"));
                steps.addTest(new Steps("testA"));
                TestSuite all = new TestSuite("everything");
                all.addTest(steps);
                all.addTestSuite(Plain.class);
                return new TestSetup(all) { protected void setUp() { up = Code.s() == 1; } };
            }
        }""",
        Steps="""public class Steps extends TestCase {
            public Steps(String name) { super(name); }
            public void testA() { Log.ran(); assertEquals(1, Code.a()); }
            public void testZ() { Log.ran(); }
        }""",
        Plain="""public class Plain extends TestCase {
            public void testB() { Log.ran(); assertTrue(All.up); assertEquals(1, Code.b()); }
            public void testC() { Log.ran(); assertEquals(1, Code.c()); }
        }""",
    )
    project.compile()
    assert notices(project.java("junit.textui.TestRunner", "p.All")) == []
    assert project.covered() == credits(Steps_testA="as", Steps_testZ="s", Plain_testB="bs", Plain_testC="cs")

    last = project.ran[-1]
    project.edit("Code.java", f"{last[-1].lower()}() {{ return 1", f"{last[-1].lower()}() {{ return 2")
    project.compile()
    assert notices(project.java("junit.textui.TestRunner", "p.All", status=1)) == []
    assert project.ran[0] == last
    assert project.ran[2:] == ["Steps#testZ", "Steps#testA"]

    project.redfirst("replay", "p.Plain#testB", "p.Steps#testA", "p.Plain#testC", "p.Steps#testZ", status=1)
    assert project.ran == ["Plain#testB", "Steps#testZ", "Steps#testA", "Plain#testC"]
    assert [test for test, letter in project.outcomes().items() if letter == "f"] == [last]


def test_a_suite_of_tests_from_a_library_is_planned_like_any_other(new_project):
    library, project = new_project("junit4"), new_project("junit4")
    library.main(Contract="public class Contract extends junit.framework.TestCase { public void testIt() { } }")
    library.compile()
    project.jars.append(library.root / "out")
    grid(project, JUNIT4)
    suite = "return new junit.framework.TestSuite(Contract.class);"
    project.tests("", Shared=f"public class Shared {{ public static junit.framework.Test suite() {{ {suite} }} }}")
    project.compile()
    command = "org.junit.runner.JUnitCore", "p.Shared", "p.ATest", "p.BTest"
    project.java(*command)
    break_test(project, "BTest#test2")
    project.compile()
    assert "Tests run: 1," in project.java(*command, options=["--affected"], status=1)


def test_engines_and_platform_suites_are_ordered_too(new_project):
    project = new_project("junit5")
    project.main(Code=CODE)
    project.tests(JUNIT4, OldTest="public class OldTest { @Test public void old() { Log.ran(); Code.a(); } }")
    project.tests(
        JUPITER + "import org.junit.platform.suite.api.*;",
        NewTest="class NewTest { @Test void fresh() { Log.ran(); Code.b(); } }",
        Member="class Member { @Test void member() { Log.ran(); Code.c(); } }",
        SuiteTest="@Suite @SelectClasses(Member.class) class SuiteTest { }",
    )
    project.compile()
    project.console()
    assert project.covered() == credits(OldTest_old="a", NewTest_fresh="b", Member_member="c")
    for name, test in [("a", "OldTest#old"), ("c", "Member#member")]:
        project.edit("Code.java", f"{name}() {{ return 1", f"{name}() {{ return 2")
        project.compile()
        assert notices(project.console()) == []
        assert project.ran[0] == test
    project.redfirst("replay", "p.NewTest#fresh", "p.Member#member", "p.OldTest#old")
    assert project.ran == ["NewTest#fresh", "Member#member", "OldTest#old"]


def test_default_orderers_are_obeyed(new_project):
    project = new_project("junit5")
    grid(project, JUPITER)
    project.write(
        "src/test/resources/junit-platform.properties",
        "junit.jupiter.testclass.order.default = org.junit.jupiter.api.ClassOrderer$ClassName\n"
        "junit.jupiter.testmethod.order.default = org.junit.jupiter.api.MethodOrderer$MethodName\n",
    )
    project.compile()
    [said] = notices(project.console(options=["--order", "random"]))
    assert said.startswith("the build sets a class orderer")
    assert project.ran == GRID
