"""Write the independent checker as one script, which needs nothing but Python."""

import argparse
import ast
from importlib import resources

from lbopt.base.atomic import write_text
from lbopt.cli.output import show

PACKAGE = "lbopt.checker"
# Each part uses only those before it.
PARTS = (
    *("outcomes", "intervals", "reading", "model", "question", "guesses", "changes"),
    *("costs", "regret_lower", "regret_upper", "linear", "polyhedral"),
    *("entropy", "claims", "command"),
)
ENDING = 'if __name__ == "__main__":\n    sys.exit(main(sys.argv[1:]))\n'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the script to write, such as check.py")


def run(arguments: argparse.Namespace) -> int:
    write_text(arguments.file, script())
    text = f"To check a saved result, run: python -I -S {arguments.file} RESULT.json"
    show(text, {"file": arguments.file}, as_json=arguments.json)
    return 0


def script() -> str:
    """The parts in order, each under its docstring as a heading, with their imports gathered."""
    modules, names, sections = set(), dict[str, set[str]](), []
    for part in PARTS:
        source = _source(part)
        tree = ast.parse(source)
        imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in imports:
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif node.module and not node.module.startswith(PACKAGE):
                names.setdefault(node.module, set()).update(alias.name for alias in node.names)
        heading = ["=" * 98, *(ast.get_docstring(tree) or "").splitlines()]
        body = "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip()
        sections.append("\n".join(f"# {line}".rstrip() for line in heading) + f"\n\n{body}\n")
    head = [f"import {module}" for module in sorted(modules)]
    head += [f"from {home} import {', '.join(sorted(names[home]))}" for home in sorted(names)]
    return "\n\n".join([_source("__init__") + "\n" + "\n".join(head) + "\n", *sections, ENDING])


def _source(part: str) -> str:
    return resources.files(PACKAGE).joinpath(f"{part}.py").read_text(encoding="utf-8")
