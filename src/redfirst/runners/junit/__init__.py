"""JUnit, under Maven, Gradle, Ant or java."""
