"""JUnit under Maven, Gradle, Ant or plain java: a Java agent reports, and this package decides."""
