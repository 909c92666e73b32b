"""How the inputs that are not a file's content stand among a project's files. A folder's key ends in a slash."""

from redfirst.core.model.signs import BEHAVIOUR

TEXT = "text:"
"""The text of a source file, which a test read as data."""
EXISTS = "exists:"
"""Whether a path exists that a test looked for."""
VARIABLE = "variable:"
"""A variable, a system property, or the options of a JVM."""
CONFIG = "config:"
"""A file of the build, or its options."""
PACKAGE = "package:"
"""A jar, by its artifact's name."""
JDK = PACKAGE + "jdk"
CLASS_PATH = BEHAVIOUR + "class path "
"""Lists the jars of one set of tests."""
SCANS = BEHAVIOUR + "finds classes by their annotations"
