-- The least that an application needs. The procedures run with their caller's privileges, and a
-- grant on each of them would miss those that an upgrade adds.
GRANT EXECUTE ON {database}.* TO {account};
GRANT SELECT, UPDATE ON {database}.mylock_settings TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_lease TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_claim TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_break TO {account};
GRANT SELECT, INSERT, UPDATE ON {database}.mylock_counter TO {account};
GRANT SELECT ON {database}.mylock_locks TO {account};
-- MySQL keeps these from other accounts: whether it is a replica, and the kind of a session's last statement.
-- MariaDB needs neither, and repeats a grant from above.
GRANT SELECT /*!80000 (CHANNEL_NAME, SERVICE_STATE) ON performance_schema.replication_connection_status */ /*M! ON {database}.mylock_locks */ TO {account};
GRANT SELECT /*!80000 (THREAD_ID, EVENT_ID, EVENT_NAME) ON performance_schema.events_statements_history */ /*M! ON {database}.mylock_locks */ TO {account};
