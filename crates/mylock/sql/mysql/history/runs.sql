-- Up to p_most runs, newest first, from no longer ago than p_since. A page goes on below the last
-- one's time, name and token.
CREATE PROCEDURE mylock_internal_runs(
  -- NULL for every name, and for every token.
  p_name VARBINARY(512), p_token BIGINT,
  p_since BIGINT, p_below_time BIGINT, p_below_name VARBINARY(512), p_below_token BIGINT, p_most BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  DECLARE v_from BIGINT DEFAULT COALESCE(v_now - p_since, 0);
  -- MySQL cannot read by_name backwards by time and token, and would sort all the name's runs. So find how far the page reaches.
  IF p_name IS NOT NULL AND p_token IS NULL THEN
    SELECT COALESCE(MAX(granted_at), v_from) INTO v_from FROM (
      SELECT granted_at FROM mylock_run FORCE INDEX (by_name) WHERE name = p_name AND granted_at >= v_from AND granted_at < p_below_time
      ORDER BY granted_at DESC LIMIT 1 OFFSET p_most) AS beyond;
  END IF;
  -- Each branch has its own index, and all but one are known to be empty.
  SELECT r.name, r.ticket, r.holder, r.granted_at, r.waited, COALESCE(l.expires_at, r.ended_at), r.outcome, r.exit_code,
    r.broken_by, r.reason, c.ticket IS NOT NULL, v_now
  FROM (
    (SELECT name, ticket FROM mylock_run WHERE p_token IS NOT NULL AND name = p_name AND ticket = p_token AND granted_at >= v_from)
    UNION ALL
    (SELECT name, ticket FROM mylock_run FORCE INDEX (by_name)
      WHERE p_name IS NOT NULL AND p_token IS NULL AND name = p_name AND granted_at BETWEEN v_from AND p_below_time
        AND (granted_at < p_below_time OR ticket < p_below_token)
      ORDER BY granted_at DESC, ticket DESC LIMIT p_most)
    UNION ALL
    (SELECT name, ticket FROM mylock_run FORCE INDEX (by_time)
      WHERE p_name IS NULL AND granted_at BETWEEN v_from AND p_below_time
        AND (granted_at < p_below_time OR (name, ticket) < (p_below_name, p_below_token))
      ORDER BY granted_at DESC, name DESC, ticket DESC LIMIT p_most)) AS page
  STRAIGHT_JOIN mylock_run AS r FORCE INDEX (PRIMARY) ON r.name = page.name AND r.ticket = page.ticket
  LEFT JOIN mylock_lease AS l ON l.id = r.lease_id AND r.outcome IS NULL
  LEFT JOIN mylock_claim AS c ON c.name = r.name AND c.ticket = r.ticket AND c.lease_id = l.id
  ORDER BY r.granted_at DESC, r.name DESC, r.ticket DESC;
END
