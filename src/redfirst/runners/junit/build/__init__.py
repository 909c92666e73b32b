"""What a build makes and uses: its classes, resources, jars and settings."""
