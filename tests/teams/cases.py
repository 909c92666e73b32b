"""Small projects for unittest and for Django's own runner. Each test writes its name to a log outside the project."""

import sys

from throwaway import SHOP

UNITTEST = (sys.executable, "-m", "unittest")
MANAGE = (sys.executable, "manage.py", "test")
LOGGED = {
    "tests/__init__.py": "",
    "tests/logged.py": """
        import os

        def log(text):
            descriptor = os.open(os.environ["TEST_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(descriptor, f"{text}\\n".encode())
            os.close(descriptor)

        class Logged:
            def setUp(self):
                log(self._testMethodName)
    """,
}
LIBRARY = {
    **{name: text for name, text in SHOP.items() if name.startswith("shop/")},
    **LOGGED,
    "pyproject.toml": "",
    "tests/test_cart.py": """
        import unittest
        from shop import cart
        from tests.logged import Logged

        class Cart(Logged, unittest.TestCase):
            def test_count(self):
                self.assertEqual(cart.count([1, 2]), 2)

            def test_total(self):
                self.assertEqual(cart.total([100, 4.5]), 105)
    """,
    "tests/test_price.py": """
        import unittest
        from shop import price
        from tests.logged import Logged

        class Price(Logged, unittest.TestCase):
            def test_label(self):
                self.assertEqual(price.label(105), "$1.05")

            def test_rounds_half_up(self):
                self.assertEqual(price.rounded(104.5), 105)
    """,
}
SITE = {
    **LOGGED,
    "manage.py": """
        import os, sys

        if __name__ == "__main__":
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config")
            from django.core.management import execute_from_command_line
            execute_from_command_line(sys.argv)
    """,
    "config.py": """
        from pathlib import Path

        SECRET_KEY = "test"
        INSTALLED_APPS = ["garden"]
        ROOT_URLCONF = "garden.urls"
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": Path(__file__).with_name("real.db")}}
    """,
    "garden/__init__.py": "",
    "garden/models.py": """
        from django.db import models

        class Seed(models.Model):
            name = models.CharField(max_length=20)

            def label(self):
                return self.name.title()

        def depth(size):
            return size * 2
    """,
    "garden/urls.py": """
        from django.urls import path
        from garden import views

        urlpatterns = [path("count", views.count)]
    """,
    "garden/views.py": """
        from django.http import HttpResponse
        from garden.models import Seed

        NOUN = "seeds"

        def count(request):
            return HttpResponse(f"{Seed.objects.count()} {NOUN}")
    """,
    "garden/migrations/__init__.py": "",
    "garden/migrations/0001_first.py": """
        from django.db import migrations, models

        def sow(apps, editor):
            apps.get_model("garden", "Seed").objects.create(name="bean")

        class Migration(migrations.Migration):
            fields = [("id", models.AutoField(primary_key=True)), ("name", models.CharField(max_length=20))]
            operations = [migrations.CreateModel("Seed", fields), migrations.RunPython(sow)]
    """,
    "tests/test_garden.py": """
        from django.test import SimpleTestCase, TestCase, TransactionTestCase, tag
        from garden.models import Seed, depth
        from tests.logged import Logged

        class Flushing(Logged, TransactionTestCase):
            def test_label(self):
                self.assertEqual(Seed.objects.create(name="pea").label(), "Pea")

        class Plain(Logged, SimpleTestCase):
            def test_depth(self):
                self.assertEqual(depth(2), 4)

        class Stored(Logged, TestCase):
            def test_first_seed(self):
                self.assertEqual(Seed.objects.get().name, "bean")

            @tag("web")
            def test_page(self):
                self.assertEqual(self.client.get("/count").content, b"1 seeds")
    """,
}


def run(project, command, *options, status=0):
    """`redfirst run`. The result's `ran` has what the tests logged."""
    log = project.root.with_name("log")
    log.write_text("")
    project.env["TEST_LOG"] = str(log)
    done = project.redfirst("run", *options, "--", *command, status=status)
    done.ran = log.read_text().split()
    return done


def affected(project, command, *options, status=0):
    return run(project, command, "--affected", "--order-check=0", *options, status=status)
