-- A call that records runs. They ride in its transaction. If anything fails, the call is made again
-- without them, so that no trouble with the history can fail a lock.
CREATE PROCEDURE mylock_internal_sync_recording(
  p_lease BIGINT, p_seq BIGINT, p_ops JSON, p_watch LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
body: BEGIN
  DECLARE v_records JSON DEFAULT JSON_EXTRACT(p_ops, '$.record');
  DECLARE v_free BOOLEAN;
  SET p_ops = JSON_REMOVE(p_ops, '$.record');
  -- A session that has just waited in vain does not wait again.
  IF TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) >= COALESCE(@mylock_record_at, 0) THEN
    CALL mylock_internal_rehearse(JSON_MERGE_PRESERVE(COALESCE(JSON_EXTRACT(p_ops, '$.join'), '[]'), COALESCE(v_records, '[]')), v_free);
  END IF;
  IF v_free THEN
    BEGIN
      DECLARE EXIT HANDLER FOR SQLEXCEPTION ROLLBACK AND NO CHAIN NO RELEASE;
      CALL mylock_internal_sync_lists(p_lease, p_seq, p_ops, p_watch, FALSE, 'within', v_records);
      LEAVE body;
    END;
  END IF;
  CALL mylock_internal_sync_lists(p_lease, p_seq, p_ops, p_watch, FALSE, IF(v_free, 'after', NULL), v_records);
END
