package redfirst.junit;

import java.util.Arrays;
import java.util.List;
import redfirst.record.Inputs.Kind;

/** Every method that the agent patches. Where a class or method has had several names, all are listed. */
enum Hook {
    ORCHESTRATE(When.ENTRY, "org/junit/platform/launcher/core/EngineExecutionOrchestrator", "execute("),
    ENGINES(When.EXIT, "org/junit/platform/launcher/core/LauncherDiscoveryResult", "getTestEngines("),
    ENGINE(When.ENTRY, "org/junit/platform/engine/support/hierarchical/HierarchicalTestEngine", "execute("),
    VINTAGE(When.ENTRY, "org/junit/vintage/engine/VintageTestEngine", "execute("),
    LISTENER(When.EXIT, "org/junit/platform/engine/ExecutionRequest", "getEngineExecutionListener("),
    SKIP_NODE(When.EXIT, "org/junit/platform/engine/support/hierarchical/NodeTestTask", "checkWhetherSkipped("),

    BUILD_RUNNER(When.ENTRY, "org/junit/runners/model/RunnerBuilder", "safeRunnerForClass("),
    RUNNER_BUILT(When.EXIT, "org/junit/runners/model/RunnerBuilder", "safeRunnerForClass("),
    RUNNER(When.ENTRY, "org/junit/runners/ParentRunner", "run("),
    CHILDREN(When.EXIT, "org/junit/runners/ParentRunner", "getFilteredChildren("),
    RUNNER_DONE(When.EXIT, "org/junit/runners/ParentRunner", "run("),
    CHILD(When.INSTEAD, "org/junit/runners/BlockJUnit4ClassRunner", "runChild(Lorg/"),
    STARTED(When.ENTRY, "org/junit/runner/notification/RunNotifier", "fireTestStarted("),
    FAILED(When.ENTRY, "org/junit/runner/notification/RunNotifier", "fireTestFailure("),
    ABORTED(When.ENTRY, "org/junit/runner/notification/RunNotifier", "fireTestAssumptionFailed("),
    IGNORED(When.ENTRY, "org/junit/runner/notification/RunNotifier", "fireTestIgnored("),
    FINISHED(When.ENTRY, "org/junit/runner/notification/RunNotifier", "fireTestFinished("),

    SUITE(When.INSTEAD, "junit/framework/TestSuite junit/extensions/TestSetup", "run("),
    SUITE_DONE(When.EXIT, "junit/framework/TestSuite junit/extensions/TestSetup", "run("),
    CASE(When.INSTEAD, "junit/framework/TestResult", "run("),
    CASE_STARTED(When.ENTRY, "junit/framework/TestResult", "startTest("),
    CASE_FAILED(When.ENTRY, "junit/framework/TestResult", "addError( addFailure("),
    CASE_FINISHED(When.ENTRY, "junit/framework/TestResult", "endTest("),

    NG_SUITE(When.ENTRY, "org/testng/SuiteRunner", "run()"),
    NG_SUITE_DONE(When.EXIT, "org/testng/SuiteRunner", "run()"),
    NG_RUN(When.ENTRY, "org/testng/TestRunner", "run()"),
    NG_RUN_DONE(When.EXIT, "org/testng/TestRunner", "run()"),
    NG_METHOD(When.INSTEAD, "org/testng/internal/TestMethodWorker org/testng/internal/invokers/TestMethodWorker",
            "invokeTestMethods("),

    CONTEXT(When.ENTRY, Spring.LOADER, "loadContext("),
    CONTEXT_START(When.ENTRY, Spring.LOADER, "loadContextInternal("),
    CONTEXT_STARTED(When.EXIT, Spring.LOADER, "loadContextInternal("),

    MODULES(When.ENTRY, "org/apache/maven/project/ProjectSorter", "<init>(Ljava/util/"),
    SUREFIRE(When.EXIT, "org/apache/maven/surefire/util/DefaultRunOrderCalculator"
            + " org/apache/maven/surefire/api/util/DefaultRunOrderCalculator", "orderTestClasses(Lorg/"),
    GRADLE_CLASS(When.INSTEAD, "org/gradle/api/internal/tasks/testing/worker/TestWorker",
            "processTestClass( processTestDefinition("),
    GRADLE_STOP(When.ENTRY, "org/gradle/api/internal/tasks/testing/worker/TestWorker", "stop("),
    COMPILE_ERROR(When.ENTRY, "org/apache/maven/plugin/compiler/CompilationFailureException", "<init>("),
    COVERAGE_GATE(When.INSTEAD, "org/jacoco/maven/CheckMojo", "executeMojo("),
    ANT(When.EXIT, "org/apache/tools/ant/taskdefs/optional/junit/JUnitTask", "getIndividualTests("),

    SPAWN(When.ENTRY, "java/lang/ProcessBuilder", "start()"),
    CONNECT(When.ENTRY, Session.SOCKETS, "connect( bind("),
    SPAWNED(When.EXIT, "java/lang/ProcessBuilder", "start()"),

    OPEN(Kind.FILE, "java/io/FileInputStream java/io/RandomAccessFile java/nio/file/Files",
            "<init>(Ljava/io/File; newInputStream( newByteChannel( copy(Ljava/nio/file/Path;"),
    OPEN_CHANNEL(Kind.FILE, "java/nio/channels/FileChannel java/nio/channels/AsynchronousFileChannel", "open("),
    OPEN_ENTRY(Kind.ENTRY, "java/util/jar/JarFile", "getInputStream("),
    LIST(Kind.FOLDER, "java/io/File java/nio/file/Files", "list( listFiles( newDirectoryStream("),
    LOOK_FOR(Kind.PATH, "java/io/File java/nio/file/Files",
            "exists( notExists( isFile( isRegularFile( isDirectory( canRead( isReadable("),
    MEASURE(Kind.FILE, "java/io/File java/nio/file/Files", "length( size("),
    VARIABLE(Kind.VARIABLE, "java/lang/System", "getenv(Ljava/"),
    VARIABLE_IN_MAP(Kind.VARIABLE, "java/lang/ProcessEnvironment$StringEnvironment", "get( containsKey("),
    VARIABLE_NAMES(Kind.VARIABLE_NAMES, "java/lang/ProcessEnvironment$StringKeySet", "iterator( contains("),
    VARIABLES(Kind.VARIABLES, "java/lang/ProcessEnvironment$StringEntrySet java/lang/ProcessEnvironment$StringValues",
            "iterator( contains("),
    PROPERTY(Kind.PROPERTY, "java/lang/System", "getProperty("),
    PROPERTIES(Kind.PROPERTIES, "java/lang/System", "getProperties("),
    FIND_CLASS(When.EXIT, Kind.CLASS, "java/lang/Class", "forName("),
    LOAD_CLASS(When.EXIT, Kind.LOADED, "java/lang/ClassLoader", "loadClass(Ljava/lang/String;)"),
    MEMBERS(Kind.MEMBERS, "java/lang/Class", "getDeclaredMethod getDeclaredField getDeclaredConstructor getMethod("
            + " getMethods( getField( getFields( getConstructor( getConstructors( getDeclaredClasses( getClasses("
            + " getRecordComponents( getNestMembers("),
    CONSTANTS(Kind.CONSTANTS, "java/lang/Class", "getEnumConstantsShared( enumConstantDirectory("),
    NATIVE_CODE(Kind.NATIVE_CODE, "java/lang/Runtime", "load0( loadLibrary0(");

    enum When {
        /** The handler gets the first two arguments. */
        ENTRY,
        /** As ENTRY, and a void method returns at once if the handler answers anything but null. */
        INSTEAD,
        /** The handler gets the result, and its answer replaces that. */
        EXIT
    }

    final When when;
    final List<String> owners;
    /** Null unless it tells of an input. */
    final Kind input;
    private final String[] methods;

    Hook(When when, String owners, String methods) {
        this(when, null, owners, methods);
    }

    Hook(Kind input, String owners, String methods) {
        this(When.ENTRY, input, owners, methods);
    }

    Hook(When when, Kind input, String owners, String methods) {
        this.when = when;
        this.input = input;
        this.owners = Arrays.asList(owners.split(" "));
        this.methods = methods.split(" ");
    }

    boolean matches(String name, String descriptor) {
        for (String method : methods) {
            if (name.concat(descriptor).startsWith(method)) {
                return true;
            }
        }
        return false;
    }
}
