from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


class Unplantable(Exception):
    """The source has moved on, and the defect has to be written again."""


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Defect:
    name: str
    edits: tuple[Edit, ...]
    # The files most likely to catch it, which run before the rest of the suite.
    tests: tuple[str, ...]
    # Whether it counts as caught when only the rest of the suite catches it.
    elsewhere_too: bool = True

    def sources(self, root):
        """By path, the text of each file that it changes."""
        texts = {}
        for edit in self.edits:
            if not (root / edit.path).exists():
                raise Unplantable(f"there is no {edit.path}")
            text = texts.get(edit.path) or (root / edit.path).read_text()
            if (count := text.count(edit.old)) != 1:
                raise Unplantable(f"{edit.path} has {edit.old!r} {count} times, not once")
            texts[edit.path] = text.replace(edit.old, edit.new)
        for path, text in texts.items():
            try:
                if path.endswith(".py"):
                    compile(text, path, "exec")
            except SyntaxError as error:
                raise Unplantable(f"it leaves {path} unreadable: {error}") from None
        return texts


def once(name, edit, *tests):
    return [Defect(name, (edit,), tests)]


def twice(name, python, sql, test, test_of_sql):
    """For a rule that Python and the database both enforce: each alone, then both."""
    return [
        Defect(f"{name}, in Python", (python,), (test,)),
        Defect(f"{name}, in SQL", (sql,), (test_of_sql,)),
        Defect(f"{name}, in both", (python, sql), (test,)),
    ]
