"""Which tests run first. It weighs and guesses, and so it never leaves a test out."""
