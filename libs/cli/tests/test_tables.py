"""Tables and lists that are longer than a block, or hold more than ASCII."""

import json

from counterfoil.cli import tables, views


def test_columns_line_up_on_the_screen_and_only_ever_widen(capsys, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS", 3)
    rows = [["東京", 1], ["e\u0301", None], ["a", 12345], ["longer", "\x1b"], ["b", 2], ["c", 3]]
    tables.print_table(["Name", ">Sum"], rows)
    assert capsys.readouterr().out.splitlines() == [
        "Name  Sum",
        "東京    1",
        "e\u0301",
        "a       12345",
        r"longer   \x1b",
        "b           2",
        "c           3",
    ]


def test_a_list_is_one_json_document_in_printable_ascii(capsys, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS", 2)
    items = [{"text": text} for text in ("plain", "\x7f", "東京\U0001f600", '"\n\\', "last")]
    views.show_list(iter(items), None, 0, True)
    printed = capsys.readouterr().out
    assert json.loads(printed) == {"items": items, "more": False}
    assert printed.splitlines()[1:-1] == [f"  {json.dumps(item)}," for item in items[:-1]] + [
        '  {"text": "last"}'
    ]
