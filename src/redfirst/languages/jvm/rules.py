"""What the core must know of class files."""

from redfirst.core.change.language import Language

JVM = Language("jvm", copies_constants=True, step="instruction")
