"""Whom an edit to a class's members reaches, and whom it does not."""

import shutil

import pytest
from jvm.projects import JUNIT4, library

MAIN = {
    "Page": 'public class Page implements Cloneable { /**/ public String name() { return "a"; } void spare() {} }',
    "Book": "public class Book { public java.util.List<Page> pages; }",
    "Size": """public enum Size { SMALL(1), LARGE(2) { int fee() { return 9; } };
        final int n; Size(int n) { this.n = n; } int fee() { return 4; } }""",
}
# It follows the types of fields, and remembers what it has found.
SCHEMA = """import java.lang.reflect.*; public class Schema {
    static final java.util.Map<Class<?>, Integer> KEPT = new java.util.HashMap<>();
    public static int of(Class<?> type) {
        if (!KEPT.containsKey(type)) {
            int size = type.getDeclaredMethods().length;
            for (Field field : type.getFields()) {
                size += of((Class<?>) ((ParameterizedType) field.getGenericType()).getActualTypeArguments()[0]);
            }
            KEPT.put(type, size);
        }
        return KEPT.get(type);
    } }"""
BODIES = {
    "calls": "new Page().name();",
    "casts": "assertFalse((Object) this instanceof Page);",
    "reflects": "Page.class.getDeclaredMethods();",
    "schema1": "lib.Schema.of(Page.class);",
    "schema2": "lib.Schema.of(Book.class);",
    "schema3": "lib.Schema.of(Book.class);",
    "schemaOfOther": "lib.Schema.of(Runnable.class);",
    "small": "assertEquals(4, Size.SMALL.fee());",
    "large": "assertEquals(9, Size.LARGE.fee());",
    "values": "Size.values();",
    "valueOf": 'Size.valueOf("SMALL");',
    "switches": "switch (Size.SMALL) { case LARGE: fail(); }",
}
REFLECTING = ["reflects", "schema1", "schema2", "schema3"]


def run(project, *options):
    return project.java("org.junit.runner.JUnitCore", *(f"p.T{name}" for name in BODIES), options=options)


@pytest.fixture(scope="module")
def recorded(new_project, tmp_path_factory):
    project = new_project("junit4")
    project.jars.append(library(tmp_path_factory.mktemp("library") / "schema-1.0.jar", Schema=SCHEMA))
    project.main(**MAIN)
    for name, body in BODIES.items():
        text = f'public class T{name} {{ @Test public void test() {{ Log.ran("{name}"); {body} }} }}'
        project.tests(JUNIT4, **{f"T{name}": text})
    project.compile()
    run(project)
    return project


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("Page", "/**/", "public boolean isNew() { return true; }", REFLECTING),
        ("Page", "/**/", "static class Nested {}", REFLECTING),
        ("Page", "void spare() {}", "", REFLECTING),
        ("Page", "void spare()", "void spare() throws Exception", ["calls", "casts", *REFLECTING]),
        ("Page", "/**/", "protected Object clone() { return this; }", ["calls", "casts", *REFLECTING]),
        ("Size", "SMALL(1),", "SMALL(1), MEDIUM(3),", ["switches", "valueOf", "values"]),
        ("Size", "return 9", "return Math.abs(9)", ["large"]),
        ("Tcalls", "@Test", "void helper() {} @Test", []),
    ],
)
def test_an_edit_runs_just_these_tests(recorded, new_project, file, old, new, expected):
    project = new_project()
    project.jars = recorded.jars
    shutil.copytree(recorded.root, project.root, dirs_exist_ok=True)
    project.edit(f"{file}.java", old, new)
    project.compile()
    output = run(project, "--affected")
    assert sorted(project.ran) == expected, output
    assert ("LARGE.fee()" in output) == (expected == ["large"])
