"""What counts as a change, from normalised bytecode."""

import pytest

from redfirst.core.model.environment import Environment
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import toolchain
from redfirst.languages.jvm.layout import Folder
from redfirst.runners.junit.build.class_files import Classes
from redfirst.runners.junit.runner import KIND
from redfirst.settings import Settings

SOURCE = """import java.util.*; import java.util.function.*;
public class Code {
    enum Color { RED, GREEN, BLUE }
    static final int LIMIT = 40;
    static final List<String> NAMES = List.of("one");
    static final String NAME = named(2);
    static String named(int n) { return "" + n; }
    private int hidden;
    int early(Color color) { /* early */ return 0; }
    int pick(Color color) { switch (color) { case GREEN: return 1; case RED: return 2; default: return 3; } }
    IntSupplier lambda() { return () -> 7; }
    Runnable anonymous() { return new Runnable() { public void run() { hidden = 8; } }; }
    boolean limited(int n) { return n < LIMIT; }
    int loop(int[] all) {
        int sum = 0;
        for (int n : all) {
            if (n < 0) break;
            sum += n;
        }
        return sum;
    }
    void doomed() { }
    class Inner { int peek() { return hidden; } }
}"""
NEW_EARLY = """switch (color) { case BLUE: case RED: hidden++; } Runnable r = () -> { };
    new Object() { int n = hidden--; }; class Local { } new Local();"""
# For each class: what is replaced in it and by what, and the edits that this should make.
CASES = {
    "Comments": ("int pick", "/** @deprecated */\n\n\n  int  pick", {}),
    "Renamed": ("sum", "total", {}),
    "Elsewhere": ("/* early */", NEW_EARLY, {"#early": "changed"}),
    "Lambda": ("-> 7", "-> 9", {"#lambda": "changed"}),
    "Anonymous": ("hidden = 8", "hidden = 9", {"#anonymous": "changed"}),
    "Switch": ("case GREEN", "case BLUE", {"#pick": "changed"}),
    "Jump": ("break;", "continue;", {"#loop": "changed"}),
    "Constant": ("= 40", "= 41", {"#LIMIT": "changed", "#limited": "changed"}),
    "Initial": ('"one"', '"two"', {"#NAMES": "changed"}),
    "Computed": ("named(2)", "named(3)", {"#NAME": "changed", "#<clinit>": "changed"}),
    "Swapped": ("void doomed() { }", "void born() { hidden++; }", {"#doomed": "deleted", "#born": "added"}),
    "Annotated": ("public class", "@Deprecated public class", {"": "changed"}),
    "Equal": ("void doomed", "public int hashCode() { return 1; } void doomed", {"#hashCode": "added", "": "changed"}),
    "Lines": ("sum += n;", "sum += n;\nsum *= 2;\nsum ^= 5;", {"#loop": "changed"}),
}


@pytest.fixture(scope="module")
def edits(new_project, cache):
    project = new_project()
    run = Workspace.for_run(project.root, Settings(readonly=True), KIND, print, Environment("jvm"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        agent = toolchain.agent()
    snapshots = []
    for edited in (False, True):
        for name, (old, new, _) in CASES.items():
            project.main(
                **{name: (SOURCE.replace(old, new) if edited else SOURCE).replace("class Code", f"class {name}")}
            )
        # Java 9 is the last to need accessors for private members, and has List.of.
        project.compile("--release", "9", "-nowarn", "-Xlint:none", "-g" if edited else "-g:lines")
        Classes(run, agent).see([Folder(project.root, project.root / "out")])
        snapshots.append(run.present())
    return run.edits(*snapshots)


def edits_of(name, edits):
    return [edit for edit in edits if edit.path == f"src/main/java/p/{name}.java" and not edit.extent.is_quiet]


@pytest.mark.parametrize("name", CASES)
def test_an_edit_changes_just_its_own_units(edits, name):
    found = {edit.name.removeprefix(f"p.{name}").partition("(")[0]: edit.status for edit in edits_of(name, edits)}
    assert found == CASES[name][2]


def test_the_amount_of_change(edits):
    [small], [large] = edits_of("Lambda", edits), edits_of("Lines", edits)
    assert (small.text.lines, small.text.steps, len(small.blocks.old)) == (1, 1, 1)
    assert (large.text.steps, len(large.blocks.old)) == (8, 1)
    assert large.text.lines == 2
