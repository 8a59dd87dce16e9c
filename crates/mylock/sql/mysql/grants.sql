-- The least that each kind of account needs. Each part starts at a line with its name.

-- name: application
-- The procedures run with their caller's privileges, and a grant on each of them would miss those that an upgrade adds.
GRANT EXECUTE ON {database}.* TO {account};
GRANT SELECT, UPDATE ON {database}.mylock_settings TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_lease TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_claim TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_break TO {account};
GRANT SELECT, INSERT, UPDATE ON {database}.mylock_counter TO {account};
GRANT SELECT ON {database}.mylock_locks TO {account};

-- name: history
-- Locks work without these.
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_run TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_job TO {account};
GRANT SELECT ON {database}.mylock_history TO {account};

-- name: installer
-- With CREATE, a grant may name a table that does not exist yet. Uninstalling locks the tables, and sweeps.
GRANT CREATE, CREATE ROUTINE, ALTER ROUTINE, EXECUTE, LOCK TABLES ON {database}.* TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE ON {database}.mylock_settings TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_lease TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_claim TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_break TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE ON {database}.mylock_counter TO {account};
GRANT CREATE, CREATE VIEW, SHOW VIEW, DROP, SELECT ON {database}.mylock_locks TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_run TO {account};
GRANT CREATE, ALTER, DROP, SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_job TO {account};
GRANT CREATE, CREATE VIEW, SHOW VIEW, DROP, SELECT ON {database}.mylock_history TO {account};

-- name: monitor
-- The procedures run with their caller's privileges, so none of them can write for this account.
GRANT EXECUTE ON {database}.* TO {account};
GRANT SELECT ON {database}.mylock_settings TO {account};
GRANT SELECT ON {database}.mylock_lease TO {account};
GRANT SELECT ON {database}.mylock_claim TO {account};
GRANT SELECT ON {database}.mylock_break TO {account};
GRANT SELECT ON {database}.mylock_counter TO {account};
GRANT SELECT ON {database}.mylock_locks TO {account};
GRANT SELECT ON {database}.mylock_run TO {account};
GRANT SELECT ON {database}.mylock_job TO {account};
GRANT SELECT ON {database}.mylock_history TO {account};

-- name: replication
-- MySQL keeps from other accounts whether it is a replica. MariaDB does not, and repeats a grant from above.
GRANT /*!80000 SELECT (CHANNEL_NAME, SERVICE_STATE) ON performance_schema.replication_connection_status */ /*M! EXECUTE ON {database}.* */ TO {account};

-- name: last_statement
-- The same goes for the kind of a session's last statement.
GRANT /*!80000 SELECT (THREAD_ID, EVENT_ID, EVENT_NAME) ON performance_schema.events_statements_history */ /*M! EXECUTE ON {database}.* */ TO {account};
