"""A context that Spring starts once, and keeps for later tests."""

import shutil

import pytest
from jvm.projects import JUPITER, notices

SPRING = """import org.springframework.context.annotation.*; import org.springframework.beans.factory.annotation.*;
import org.springframework.stereotype.*; import org.springframework.core.io.*; import java.lang.annotation.*;
"""
MAIN = {
    "Tax": "public record Tax(int percent) { }",
    "Query": "@Retention(RetentionPolicy.RUNTIME) public @interface Query { String value(); }",
    "Items": 'public interface Items {\n @Query("all")\n String find();\n}',
    "Pages": """@Component public class Pages {
        String text;
        String render() throws Exception {
            return text == null ? text = new String(new ClassPathResource("page.txt").getContentAsByteArray()) : text;
        }
    }""",
    "Shop": """@Configuration @ComponentScan @PropertySource("shop.properties") public class Shop {
        @Bean Tax tax() { Starts.note(); return new Tax(Rates.usual()); }
        @Bean Items items() {
            Class<?>[] types = {Items.class};
            return (Items) java.lang.reflect.Proxy.newProxyInstance(types[0].getClassLoader(), types, (self, m, args) ->
                m.isAnnotationPresent(Query.class) ? m.getAnnotation(Query.class).value() : 0);
        }
    }""",
    "Rates": "public class Rates { static int usual() { return 20; } }",
    "Starts": 'public class Starts { static void note() { Log.ran("start"); } }',
}
USERS = {
    "ATest": ("Pages pages", "pages.render();"),
    "PageTest": ("Pages pages", 'assertEquals("hello", pages.render());'),
    "PostageTest": ('@Value("${postage}") int postage', "assertEquals(4, postage);"),
    "QueryTest": ("Items items", 'assertEquals("all", items.find());'),
    "TaxTest": ("Tax tax", "assertEquals(20, tax.percent());"),
}
IN_CONTEXT = "@org.springframework.test.context.junit.jupiter.SpringJUnitConfig(Shop.class)"
CLASSES = [f"--select-class=p.{name}" for name in [*USERS, "PlainTest", "RateTest", "ZTest"]]


def run(project, *options, status=0):
    words = ["org.junit.platform.console.ConsoleLauncher", "execute", "--details=none", *CLASSES]
    return project.java(*words, options=options, status=status)


@pytest.fixture(scope="module")
def recorded(new_project, frameworks):
    project = new_project("junit5")
    project.jars += frameworks["spring"]
    project.main(**{name: SPRING + text for name, text in MAIN.items()})
    for name, (field, check) in USERS.items():
        body = f"@Autowired {field}; @Test void test() throws Exception {{ Log.ran(); {check} }}"
        project.tests(JUPITER + SPRING, **{name: f"{IN_CONTEXT} class {name} {{ {body} }}"})
    dirties = "@org.springframework.test.annotation.DirtiesContext"
    project.tests(
        JUPITER,
        PlainTest="class PlainTest { @Test void test() { Log.ran(); } }",
        RateTest="class RateTest { @Test void test() { Log.ran(); assertEquals(20, Rates.usual()); } }",
        ZTest=f"{IN_CONTEXT} {dirties} class ZTest {{ @Test void test() {{ Log.ran(); }} }}",
    )
    project.write("src/test/resources/shop.properties", "postage=4")
    project.write("src/test/resources/page.txt", "hello")
    project.compile()
    assert notices(run(project)) == []
    return project


@pytest.fixture
def project(recorded, new_project):
    copy = new_project()
    copy.jars = recorded.jars
    shutil.copytree(recorded.root, copy.root, dirs_exist_ok=True)
    return copy


def test_what_a_context_ran_and_read_belongs_to_all_its_tests(recorded):
    users = {f"p.{name}#test" for name in [*USERS, "ZTest"]}
    for name in ("Shop#tax", "shop.properties", "page.txt"):
        assert set(recorded.query("covering", name)["tests"]) == users
    assert recorded.state().setup_seconds["p.ATest context"] > 0


def test_an_annotation_behind_a_proxy_is_the_suspect(project):
    project.edit("Items.java", '"all"', '"none"')
    project.compile()
    assert "Items.find()  Items.java:6" in run(project, "--affected", status=1)
    assert project.suspects() == [["p.Items#find"]]
    assert "PlainTest#test" not in project.ran


def test_the_tests_of_a_context_that_read_an_edited_file_precede_cheaper_ones(project):
    project.edit("shop.properties", "4", "5")
    project.compile()
    run(project, status=1)
    assert project.ran.index("PostageTest#test") < project.ran.index("PlainTest#test")


def test_a_test_that_needs_no_context_goes_first_and_no_start_is_added(project):
    project.edit("Rates.java", "20", "25")
    project.compile()
    run(project, status=1)
    assert project.ran[:2] == ["RateTest#test", "start"]
    assert project.suspects() == [["p.Rates#usual"]]

    project.edit("ZTest.java", "Log.ran();", "Log.ran(); assertTrue(true);")
    project.compile()
    run(project, status=1)
    assert project.ran.count("start") == 1


def test_a_new_component_runs_the_tests_that_scan_for_it(project):
    project.main(Broken=SPRING + "@Component public class Broken { Broken(Thread missing) { } }")
    project.compile()
    run(project, "--affected", status=1)
    assert project.outcomes() == {f"{name}#test": "f" for name in [*USERS, "ZTest"]}
    assert project.suspects()[0][0].startswith("p.Broken")
