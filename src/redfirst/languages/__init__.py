"""What is particular to each language: reading its code into units, and recording what runs."""
