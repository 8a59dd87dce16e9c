"""Install or upgrade the mylock schema, revision {revision}."""

from alembic import op

revision = "mylock_{revision}"
down_revision = "{down_revision}"


def upgrade() -> None:
    context = op.get_context()
    if context.as_sql:
        context.impl.static_output(f"DELIMITER //\n{STATEMENTS}DELIMITER ;")
        return
    # Neither SQLAlchemy nor the driver may take a colon or a percent sign for a parameter.
    verbatim = {"no_parameters": True}
    for statement in STATEMENTS.split("\n//\n")[:-1]:
        op.get_bind().exec_driver_sql(statement, execution_options=verbatim)


def downgrade() -> None:
    """Keeps the schema, since locks may be held. `mylock uninstall` removes it."""


STATEMENTS = r"""
{statements}"""
