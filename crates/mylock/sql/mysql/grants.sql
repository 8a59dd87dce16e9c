-- The least that an application needs. The procedures run with their caller's privileges, and a
-- grant on each of them would miss those that an upgrade adds.
GRANT EXECUTE ON {database}.* TO {account};
GRANT SELECT, UPDATE ON {database}.mylock_settings TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_lease TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_claim TO {account};
GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.mylock_break TO {account};
GRANT SELECT, INSERT, UPDATE ON {database}.mylock_counter TO {account};
GRANT SELECT ON {database}.mylock_locks TO {account};
