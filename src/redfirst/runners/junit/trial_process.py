"""One JUnit trial as a process of its own, so that a sandbox can end it together with its JVM."""

import pickle
import sys

from redfirst.runners.junit import replaying

if __name__ == "__main__":
    arguments, keywords = pickle.load(sys.stdin.buffer)
    pickle.dump(replaying.run_tests(*arguments, **keywords), sys.stdout.buffer)
