"""What the tests of the HTML report share."""

from xml.sax.saxutils import quoteattr

from redfirst.core.model.findings import LikelyCause
from redfirst.formats.junit import xml_safe

PHONE = {"width": 390, "height": 800}


def import_run(redfirst, seconds, failing=(), message=""):
    failure = f"<failure message={quoteattr(message)}/>"
    cases = "".join(
        f'<testcase name={quoteattr(xml_safe(name))} time="{time}">{failure * (name in failing)}</testcase>'
        for name, time in seconds.items()
    )
    redfirst("import", "junit", redfirst.write("r.xml", f"<testsuite>{cases}</testsuite>"))


def cause(test, suspects=(), basis="change", **more):
    return LikelyCause(test, [test], [test], suspects, f"{test} is wrong", basis, **more)


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
