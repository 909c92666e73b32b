"""What the core must know of class files."""

from redfirst.core.change.language import Language
from redfirst.languages.jvm.names import JvmMentions

JVM = Language("jvm", copies_constants=True, step="instruction", mentions=JvmMentions)
