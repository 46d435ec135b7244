"""Renders the documentation of Django's modules for ever, through much of Python's library."""

import ast
import difflib
import inspect
import itertools
import pydoc
import sys

import django.core.mail
import django.db.models
import django.forms
from django.template import Context, Engine

django.conf.settings.configure()
django.setup()
PAGE = Engine().from_string("{% for line in lines %}<p>{{ line|truncatewords:9|urlize|title }}</p>{% endfor %}")
MODULES = [module for name, module in sys.modules.items() if name.startswith("django.") and module.__doc__]

for module in itertools.cycle(MODULES):
    source = inspect.getsource(module)
    rewritten = ast.unparse(ast.parse(source))
    changes = difflib.unified_diff(source.splitlines(), rewritten.splitlines())
    PAGE.render(Context({"lines": [*pydoc.render_doc(module).splitlines(), *changes][:200]}))
