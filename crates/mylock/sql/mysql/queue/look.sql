-- The rule: a claim is granted when its place in the queue is at most its room, which is the
-- smallest limit among itself and the claims ahead. During a pause, new claims are not.
CREATE PROCEDURE mylock_internal_look(
  p_name VARBINARY(512),
  -- No claim up to this token is left. It spares the scan the deleted rows that await their purge.
  p_from BIGINT,
  p_token BIGINT,
  -- NULL for a claim that is there. For one that is about to join, its limit, or -1 for none.
  p_limit BIGINT,
  p_barrier BIGINT,
  -- NULL if the claim is not there.
  OUT o_granted BOOLEAN,
  OUT o_place BIGINT, OUT o_room BIGINT,
  -- The lowest token in the queue, and the claim's lease and number.
  OUT o_first BIGINT, OUT o_lease BIGINT, OUT o_claim BIGINT)
SQL SECURITY INVOKER
BEGIN
  SELECT COUNT(*) + (p_limit IS NOT NULL),
    LEAST(COALESCE(MIN(max_holders), 4294967295), COALESCE(NULLIF(p_limit, -1), 4294967295)),
    COALESCE(MIN(ticket), p_token), MAX(IF(ticket = p_token, lease_id, NULL)), MAX(IF(ticket = p_token, claim_id, NULL))
  INTO o_place, o_room, o_first, o_lease, o_claim
  FROM mylock_claim FORCE INDEX (PRIMARY) WHERE name = p_name AND ticket > p_from AND ticket <= p_token;
  SET o_granted = IF(COALESCE(p_limit, o_lease) IS NULL, NULL, o_place <= o_room AND COALESCE(p_token < p_barrier, TRUE));
END
