-- Prepares a server's session for history.sql. A binary log of it would only take time and space.
SET sql_mode = 'PIPES_AS_CONCAT', sql_log_bin = 0
