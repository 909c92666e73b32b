"""Small Java programs: a value comes from somewhere, is kept in some way, and two tests check that it is 1.

`@` stands for the scene's name. Each source has an edit that makes the value something else.
"""

from typing import NamedTuple

IMPORTS = """import java.util.*; import java.util.function.*; import java.util.concurrent.atomic.*;
import java.nio.file.*; import org.junit.jupiter.api.extension.*;"""
LIBRARY = {
    "Once": """public class Once<T> implements java.util.function.Supplier<T> {
        private final java.util.function.Supplier<T> source; private T kept;
        public Once(java.util.function.Supplier<T> source) { this.source = source; }
        public T get() { return kept == null ? kept = source.get() : kept; } }""",
    "Beans": """public class Beans { static final java.util.Map<Class<?>, Object> KEPT = new java.util.HashMap<>();
        public static <T> T get(Class<T> type) throws Exception {
            if (!KEPT.containsKey(type)) KEPT.put(type, type.getConstructor().newInstance());
            return type.cast(KEPT.get(type)); } }""",
}


class Source(NamedTuple):
    value: str
    declared: str = ""
    old: str = ""
    new: str = ""
    """With no `old`, the edit writes 2 to `file` or sets `variable`."""
    file: str = ""
    variable: str = ""


SOURCES = {
    "method": Source("@Src.load()", "class @Src { static int load() { return 1; } }", "return 1", "return 2"),
    "copied constant": Source("@Src.N", "class @Src { static final int N = 1; }", "= 1", "= 2"),
    "table": Source("@Src.T[1]", "class @Src { static final int[] T = {0, 1}; }", "1}", "2}"),
    "inherited field": Source("@Src.n", "class @Base { static int n = 1; } class @Src extends @Base {}", "= 1", "= 2"),
    "failing initializer": Source(
        "@Src.one()",
        'class @Src { static final Object UNUSED = new java.math.BigDecimal("0"); static int one() { return 1; } }',
        '"0"',
        '"x"',
    ),
    "new initializer": Source(
        "@Src.one()", "class @Src { static int n; /**/ static int one() { return n + 1; } }", "/**/", "static { n++; }"
    ),
    "override": Source(
        "new @Src().n()",
        "class @Base { int n() { return 1; } } class @Src extends @Base { /**/ }",
        "/**/",
        "int n() { return 2; }",
    ),
    "override of the JDK's": Source(
        "new @Src().size() + 1",
        "class @Base extends ArrayList<String> {} class @Src extends @Base { /**/ }",
        "/**/",
        "public int size() { return 1; }",
    ),
    "new method": Source(
        "@Src.class.getDeclaredMethods().length", "class @Src { void a() {} /**/ }", "/**/", "void b() {}"
    ),
    "modifier": Source(
        '@Src.class.getDeclaredMethod("a").getModifiers()', "class @Src { public void a() {} }", "public ", ""
    ),
    "throws": Source(
        '@Src.class.getMethod("a").getExceptionTypes().length',
        "interface @Src { void a() throws Exception; }",
        "throws Exception",
        "",
    ),
    "permits": Source(
        "@Src.class.getPermittedSubclasses().length",
        "sealed interface @Src {} record @A() implements @Src {} record @B() /**/ {}",
        "/**/",
        "implements @Src",
    ),
    "class found by name": Source(
        'Class.forName("p.@Src").getInterfaces().length',
        "class @Src implements Cloneable {}",
        "implements Cloneable",
        "",
    ),
    "initializer run by name": Source(
        'Class.forName("p.@Src") == null ? 0 : @Sink.n',
        "class @Sink { static int n; } class @Src { static { @Sink.n = 1; } }",
        "= 1",
        "= 2",
    ),
    "enum values": Source("@Src.values().length", "enum @Src { A }", "A }", "A, B }"),
    "enum set": Source("EnumSet.allOf(@Src.class).size()", "enum @Src { A }", "A }", "A, B }"),
    "ordinal": Source("@Src.B.ordinal()", "enum @Src { A, B }", "A,", "A, C,"),
    "enum order": Source("@Src.B.compareTo(@Src.A)", "enum @Src { A, B }", "A, B", "B, A"),
    "enum argument": Source(
        '@Src.valueOf("A").n', "enum @Src { A(1); final int n; @Src(int n) { this.n = n; } }", "A(1)", "A(2)"
    ),
    "resource": Source("@Holder.class.getResourceAsStream(\"/@.txt\").read() - '0'", file="src/test/resources/@.txt"),
    "file": Source('Integer.parseInt(Files.readString(Path.of("data/@.txt")))', file="data/@.txt"),
    "missing file": Source('new java.io.File("absent/@.txt").exists() ? 2 : 1', file="absent/@.txt"),
    "missing resource": Source(
        '@Holder.class.getResource("/absent@.txt") == null ? 1 : 2', file="src/test/resources/absent@.txt"
    ),
    "program": Source(
        'new ProcessBuilder("cat", "data/@.txt").start().getInputStream().read() - \'0\'', file="data/@.txt"
    ),
    "variable": Source('System.getenv("@") == null ? 1 : 2', variable="@"),
    "variable in the map": Source('System.getenv().containsKey("@") ? 2 : 1', variable="@"),
    "property": Source('Integer.getInteger("@", 1)', variable="-D@"),
}
# The members of a class whose `get` gives what `load` computed.
KEEPERS = {
    "not at all": "static int get() { return load(); }",
    "at class loading": "static final int N = load(); static int get() { return N; }",
    "in a static field": "static Integer n; static int get() { if (n == null) n = load(); return n; }",
    "in a singleton's field": """static final @Holder ONE = new @Holder(); Integer n;
        int lazily() { if (n == null) n = load(); return n; } static int get() { return ONE.lazily(); }""",
    "behind a flag": """static final @Holder ONE = new @Holder(); boolean loaded; int n;
        boolean isLoaded() { return loaded; } void fill() { loaded = true; n = load(); }
        int lazily() { if (!isLoaded()) fill(); return n; } static int get() { return ONE.lazily(); }""",
    "in a lazy singleton's lazy field": """static @Holder one; Integer n;
        int lazily() { return n != null ? n : (n = load()); }
        static int get() { if (one == null) one = new @Holder(); return one.lazily(); }""",
    "by computeIfAbsent": """static final Map<Integer, Integer> M = new HashMap<>();
        static int get() { return M.computeIfAbsent(0, key -> load()); }""",
    "in a busy map": """static final Map<Integer, Integer> M = new HashMap<>();
        static int at(int key) { Integer n = M.get(key);
            if (n == null) M.put(key, n = key < 30 ? 0 : load()); return n; }
        static int get() { for (int key = 0; key < 30; key++) at(key); return at(30); }""",
    "in an atomic reference": """static final AtomicReference<Integer> R = new AtomicReference<>();
        static int get() { if (R.get() == null) R.compareAndSet(null, load()); return R.get(); }""",
    "for the thread": """static final ThreadLocal<Integer> L = ThreadLocal.withInitial(() -> load());
        static int get() { return L.get(); }""",
    "by a library's wrapper": """static final Supplier<Integer> S = new lib.Once<>(() -> load());
        static int get() { return S.get(); }""",
    "in a library's container": """final int n = load(); int n() { return n; }
        static int get() throws Exception { return lib.Beans.get(@Holder.class).n(); }""",
    "in JUnit's root store": """static int n; static int get() { return n; }
        public void beforeEach(ExtensionContext test) {
            n = test.getRoot().getStore(ExtensionContext.Namespace.GLOBAL)
                .getOrComputeIfAbsent("@", key -> load(), Integer.class); }""",
}
HOLDER = """{imports} public class @Holder {implements} {{
    {members}
    static int load() {{ try {{ return {value}; }}
        catch (Exception problem) {{ throw new IllegalStateException(problem); }} }}
}}"""
TEST = """{imports} {extended} class @{name}Test {{
    {test} void test() throws Exception {{ Log.ran(); assertEquals(1, @Holder.get()); }}
}}"""


class Scene(NamedTuple):
    name: str
    source: str
    keeper: str

    @property
    def tests(self):
        return {f"{self.name}{place}Test#test" for place in ("First", "Second")}

    def write(self, project, imports):
        source, is_extension = SOURCES[self.source], "root store" in self.keeper
        implements = "implements BeforeEachCallback" * is_extension
        holder = HOLDER.format(imports=IMPORTS, implements=implements, members=KEEPERS[self.keeper], value=source.value)
        project.main(**{f"{self.name}Holder": self._named(holder)})
        if source.declared:
            project.main(**{f"{self.name}Src": self._named(IMPORTS + source.declared)})
        if source.file and "absent" not in source.file:
            project.write(self._named(source.file), "1")
        for place in ("First", "Second"):
            extended = "\0ExtendWith(@Holder.class)" * is_extension
            text = self._named(TEST.format(imports=IMPORTS, extended=extended, name=place, test="\0Test"))
            project.tests(imports, **{f"{self.name}{place}Test": text.replace("\0", "@")})

    def edit(self, project):
        source = SOURCES[self.source]
        if source.old:
            project.edit(f"{self.name}Src.java", source.old, self._named(source.new))
        elif source.file:
            project.write(self._named(source.file), "2")
        elif source.variable.startswith("-D"):
            project.environment["JDK_JAVA_OPTIONS"] = f"{self._named(source.variable)}=2"
        else:
            project.environment[self.name] = "2"

    def _named(self, text):
        return text.replace("@", self.name)
