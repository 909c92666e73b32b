"""Bytecode mutants and both experiments, under real Maven."""

import pytest

POM = """
    <project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>lab</groupId><artifactId>shop</artifactId><version>1</version>
      <properties>
        <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
      </properties>
      <dependencies><dependency>
        <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope>
      </dependency></dependencies>
      <build><plugins><plugin>
        <artifactId>maven-surefire-plugin</artifactId><configuration><runOrder>alphabetical</runOrder></configuration>
      </plugin></plugins></build>
    </project>
    """
SOURCE = """
    package shop;
    public class Shop {
        static long total;
        static void add(long amount, int times) { total += amount * times; }
        public static long pay(long amount) { total = 0; add(amount, 2); return total; }
        public static boolean free(int price) { return price >= 50; }
        public static String label() { return ((java.util.function.Supplier<String>) () -> "shop").get(); }
        public static long spin(long n) { while (n > 0) { n = n - 1; } return n; }
        public static void leave(boolean now) { if (now) { System.exit(3); } }
        public static int allocate(int n) { return new byte[n / 1000].length; }
        static String made;
        public static String once() { if (made == null) { made = make(); } return made; }
        static String make() { return "made"; }
        public static int nothing() { return 0; }
    }
    """
TESTS = """
    package shop;
    import static org.junit.Assert.*;
    import org.junit.*;
    @FixMethodOrder(org.junit.runners.MethodSorters.NAME_ASCENDING)
    public class ShopTest {
        @Test public void add() { Shop.total = 0; Shop.add(3, 2); assertEquals(6, Shop.total); }
        @Test public void allocate() { assertEquals(2000, Shop.allocate(2000000)); }
        @Test public void broken() { assertFalse(Shop.free(60)); }
        @Test public void free() { assertTrue(Shop.free(50)); }
        @Test public void label() { assertEquals(4, Shop.label().length()); }
        @Test public void leave() { Shop.leave(false); }
        @Test public void leaveAgain() { Shop.leave(false); Shop.nothing(); }
        @Test public void pay() { assertEquals(6, Shop.pay(3)); }
        @Test public void spin() { assertEquals(0, Shop.spin(3)); }
    }
    """
PATH = "src/main/java/shop/Shop.java"
SINGLETON_TESTS = """
    package shop;
    public class SingletonTest {
        @org.junit.Test public void once() { org.junit.Assert.assertNotNull(Shop.once()); }
        @org.junit.Test public void onceMore() { org.junit.Assert.assertNotNull(Shop.once()); }
    }
    """
FILES = {
    "pom.xml": POM,
    PATH: SOURCE,
    "src/test/java/shop/ShopTest.java": TESTS,
    "src/test/java/shop/SingletonTest.java": SINGLETON_TESTS,
}
PATCH = f"""
    --- a/{PATH}
    +++ b/{PATH}
    @@ -6 +6 @@
    -    public static boolean free(int price) {{ return price >= 50; }}
    +    public static boolean free(int price) {{ return price >= PRICE; }}
    """
LIMITS = ("--timeout", 3, "--memory", 128, "--repeats", 1)


@pytest.fixture(scope="module")
def maven(shared_lab, need):
    shared_lab.write("shop", FILES)
    return [need("mvn"), "-B", "-q", "test"]


@pytest.fixture(scope="module")
def study(shared_lab, maven):
    shared_lab.write("own", {"dearer.patch": PATCH.replace("PRICE", "51"), "unknown.patch": PATCH})
    result = shared_lab.run("faults", "shop", "--patch", "own", "--check", 2, *LIMITS, command=maven)
    result.matrix = {name.removeprefix("shop.Shop#"): row for name, row in shared_lab.matrix().items()}
    result.faults = {row["fault"].removeprefix("shop.Shop#"): row for row in shared_lab.table("faults.csv")}
    return result


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("add(JI)V:deletion:1", {"add": "failure", "pay": "failure"}),
        ("add(JI)V:arithmetic:1", {"add": "failure", "pay": "failure"}),
        ("pay(J)J:call:1", {"pay": "failure"}),
        ("pay(J)J:return:1", {"pay": "failure"}),
        ("free(I)Z:boundary:1", {"free": "failure"}),
        ("free(I)Z:condition:1", {"free": "failure"}),
        ("free(I)Z:return:1", {"free": "failure"}),
        ("label()Ljava/lang/String;:return:2", {"label": "error"}),
        ("spin(J)J:arithmetic:1", {"spin": "timeout"}),
        ("leave(Z)V:condition:1", {"leave": "crash", "leaveAgain": "crash"}),
        ("leave(Z)V:deletion:1", {}),
        ("allocate(I)I:arithmetic:1", {"allocate": "memory"}),
        ("make()Ljava/lang/String;:deletion:1", {"once": "failure", "onceMore": "failure"}),
        ("own/dearer.patch", {"free": "failure"}),
    ],
)
def test_the_fault_matrix(study, fault, expected):
    assert study.matrix[fault] == expected


def test_only_the_patch_that_does_not_compile_is_invalid(study):
    assert [name for name, row in study.faults.items() if row["status"] == "invalid"] == ["own/unknown.patch"]
    assert "own/unknown.patch is skipped: the patched program does not compile" in study.errors


def test_tests_are_chosen_by_block(study):
    assert (study.faults["leave(Z)V:condition:1"]["tests_run"], study.faults["leave(Z)V:call:1"]["tests_run"]) == (
        "2",
        "0",
    )
    assert (study.data["checked"], study.data["disagreed"], study.data["excluded"]) == (2, 0, 1)


def test_descriptions_read_as_the_source_does(study):
    assert study.faults["free(I)Z:boundary:1"]["change"] == "replace `>=` with `>`"
    assert "nothing()I:deletion:1" not in study.faults


def test_inclusion(study, shared_lab, maven):
    (figures,) = shared_lab.run("inclusion", "shop", "--check", 0, *LIMITS, command=maven).data["programs"]
    # `add` lies inside `pay`, and `leave` inside `leaveAgain`. The singleton's two tests are equivalent.
    assert [figures["deletion"][key] for key in ("cases", "all_broke", "inner_survived")] == [2, 1, 1]
    assert figures["unnoticed"] == ["shop.Shop#spin(J)J", "shop.Shop#leave(Z)V"]


def test_prioritization(study, shared_lab, maven):
    shared_lab.write("broken", FILES | {PATH: "class"})
    shared_lab.write("next", FILES | {PATH: SOURCE.replace("price >= 50", "price > 49")})
    options = ["--operators", "condition", "--check", 0, *LIMITS]
    data = shared_lab.run("prioritization", "shop", "broken", "next", *options, command=maven).data
    apfd = data["means"]["method"]["apfd"]
    assert (apfd["untreated"], apfd["method-diff-total"], apfd["smart"]) == pytest.approx((75, 95, 95))
    (problem,) = data["skipped"]
    assert "does not build" in problem
    assert "Shop.java" in problem
    assert not (shared_lab.home / "shop/target").exists()
