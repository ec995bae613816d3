"""The Alembic environment. `database._migrate_schema` passes the connection in `config.attributes`."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
