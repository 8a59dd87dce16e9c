-- What the installer sends besides the statements of schema.sql. Each starts at a line with its name.

-- name: columns
SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'mylock%';

-- name: view
-- The text is empty for an account that may not read it.
SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'mylock_locks';

-- name: versions
SELECT schema_version, {revision} FROM mylock_settings WHERE id = 1;

-- name: configure
CALL mylock_internal_configure(NULL, FALSE, FALSE);
