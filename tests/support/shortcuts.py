"""Work that thousands of runs in one process would otherwise repeat, to the same effect."""

from collections import defaultdict
from concurrent.futures import Executor, Future
from functools import cache

from jinja2 import Environment

from dropload.config import load
from dropload.shaping import change
from dropload.sql import to_duckdb


def remember_pure_work(monkeypatch):
    monkeypatch.setattr(to_duckdb, "translate", remembering_translations(to_duckdb.translate))
    monkeypatch.setattr(load, "validate", _remembering_valid(load.validate))
    monkeypatch.setattr(change, "change_for", _remembering_changes(change.change_for))
    monkeypatch.setattr(Environment, "compile", _remembering_templates(Environment.compile))


def _remembering_templates(compile_template):
    """Each test of the console makes an application of its own, which compiles the same template files again."""
    known = {}

    def remembered(environment, source, name=None, filename=None, **options):
        if filename is None or options:
            return compile_template(environment, source, name, filename, **options)
        if (filename, source) not in known:
            known[filename, source] = compile_template(environment, source, name, filename)
        return known[filename, source]

    return remembered


def _remembering_changes(change_for):
    """Every command plans its integrations' SQL again, once to check the config and once for each commit."""
    known = {}

    def remembered(config, integration, table):
        settings = repr((config.document, config.integrations, integration, table))
        if settings not in known:
            known[settings] = change_for(config, integration, table)
        return known[settings]

    return remembered


def remembering_translations(translate):
    """A translation is used again only while the tables that it looked up are as they were."""
    known = defaultdict(list)

    def remembered(script, parameters, *look_ups):
        if ";" in script:  # One statement may make the tables of the next.
            yield from translate(script, parameters, *look_ups)
            return
        asked = {}

        @cache
        def answer(which, question):
            return look_ups[which](question)

        def noting(which):
            def look_up(question):
                key = which, question if isinstance(question, str) else tuple(question)
                asked[key] = repr(answer(*key))
                return answer(*key)

            return look_up

        earlier = known[script, repr(parameters)]
        for answers, statements in earlier:
            if all(repr(answer(*key)) == then for key, then in answers.items()):
                yield from statements
                return
        statements = list(translate(script, parameters, *map(noting, range(len(look_ups)))))
        earlier.append((asked, statements))
        yield from statements

    return remembered


def _remembering_valid(validate):
    valid = set()

    def remembered(document):
        if (written := repr(document)) not in valid:
            validate(document)
            valid.add(written)

    return remembered


class InlineExecutor(Executor):
    """Does each piece of work as it is submitted."""

    def __init__(self, *_, **__):
        pass

    def submit(self, work, /, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)
        return future
