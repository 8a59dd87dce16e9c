"""The examples of the README and the manual. Those that are files are run by the tests of their frameworks."""

from support import Program, doc_blocks


def test_the_examples_run(empty_database):
    empty_database.query("CREATE TABLE stock (count INT) SELECT 5 AS count")
    first, *rest = (block for block in doc_blocks() if not block.startswith("# "))
    source = "\n".join([*doc_blocks("README.md"), first, "locks = mylock.connect(url)", *rest])
    with Program("-c", source, MYLOCK_URL=empty_database.url) as program:
        lines = program.finish()
    assert [line.startswith("holding, with fencing token") for line in lines[:2]] == [True, True]
    assert empty_database.query("SELECT count FROM stock") == [(4,)]
    assert empty_database.query("SELECT name, outcome, exit_code FROM mylock_history") == [("backup", "failed", 3)]
