-- Remembers when a claim's lease ran out, as the claim is cleared. The history hears of it only
-- if this session goes on to record, so that a lock which does not is never held up there.
CREATE PROCEDURE mylock_internal_note_expiry(p_lease BIGINT, p_name VARBINARY(512), p_token BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_expires_at BIGINT;
  SELECT MAX(expires_at) INTO v_expires_at FROM mylock_lease
  WHERE id = p_lease AND kind = 'lease' AND expires_at <= TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  IF v_expires_at IS NOT NULL AND COALESCE(LENGTH(@mylock_expired), 0) < 16000 THEN
    SET @mylock_expired = CONCAT_WS(',', @mylock_expired, CONCAT('["', HEX(p_name), '",', p_token, ',', v_expires_at, ']'));
  END IF;
END
