-- With NULL, gives the session the settings that a client's call needs, and says in io_own what it had.
-- With that, gives them back. A call must not wait long for a lock: its lease is not renewed meanwhile.
CREATE PROCEDURE mylock_internal_adapt_session(INOUT io_own VARCHAR(200) CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_wanted VARCHAR(200) CHARACTER SET utf8mb4 DEFAULT COALESCE(io_own, '[1, 1, 0, 1, 1073741824]');
  SET io_own = JSON_ARRAY(@@session.innodb_lock_wait_timeout, @@session.lock_wait_timeout,
    @@session.sql_safe_updates + 0, @@session.sql_big_selects + 0, @@session.group_concat_max_len);
  SET SESSION innodb_lock_wait_timeout = CAST(JSON_EXTRACT(v_wanted, '$[0]') AS UNSIGNED),
    lock_wait_timeout = CAST(JSON_EXTRACT(v_wanted, '$[1]') AS UNSIGNED),
    sql_safe_updates = CAST(JSON_EXTRACT(v_wanted, '$[2]') AS UNSIGNED),
    sql_big_selects = CAST(JSON_EXTRACT(v_wanted, '$[3]') AS UNSIGNED),
    group_concat_max_len = CAST(JSON_EXTRACT(v_wanted, '$[4]') AS UNSIGNED);
END
