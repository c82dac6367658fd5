"""What the pages and the help texts name exists."""

import re
import shlex

import pytest
import typer

from kpctl.cli.app import app
from tests.support.manual import BLOCK, PAGES


def walk(command, path):
    yield path, command
    for name in getattr(command, "homes", ()):
        yield from walk(command.get_command(None, name), f"{path} {name}")


COMMANDS = dict(walk(typer.main.get_command(app), "kpctl"))


def flags(command):
    return {"--help"}.union(*(p.opts + p.secondary_opts for p in command.params))


def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    path = PAGES[page]
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path)):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", prose(PAGES["README.md"]))
    assert {"README.md", *listed} == PAGES.keys()


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_flags_in_the_text_exist(page):
    for code in re.findall(r"`([^`]+)`", prose(PAGES[page])):
        words = re.sub(r"^(?=dlq )", "kpctl ", code).split()
        if words[0] == "kpctl":
            name = max((n for n in COMMANDS if words[: n.count(" ") + 1] == n.split()), key=len)
            rest = words[name.count(" ") + 1 :]
            assert not (rest and hasattr(COMMANDS[name], "homes") and rest[0].isalpha()), code
            known = flags(COMMANDS[name])
        elif words[0].startswith("--") or any(name.endswith(f" {words[0]}") for name in COMMANDS):
            known = set().union(*map(flags, COMMANDS.values()))
        else:
            continue
        assert set(re.findall(r"(?<!\S)--[a-z-]+", code)) <= known, code


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_in_a_commands_help_parses(name):
    [example] = re.findall(r"Example: .*?(kpctl .*?)(?:\)| [<>|] .*)?$", COMMANDS[name].help, re.M)
    command = max((known for known in COMMANDS if f"{example} ".startswith(f"{known} ")), key=len)
    arguments = shlex.split(example.removeprefix(command))
    COMMANDS[command].make_context(command, arguments)
