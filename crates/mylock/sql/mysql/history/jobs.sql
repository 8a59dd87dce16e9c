-- Up to p_most recorded names from p_first to p_last: those that repeat first, and then the most recently
-- used. Each comes with its last run that is over, in the columns of mylock_internal_runs.
CREATE PROCEDURE mylock_internal_jobs(p_first VARBINARY(513), p_last VARBINARY(513), p_most BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
  -- A narrow range is sorted. A wide one would take seconds, and fills the limit early in the order of use.
  DECLARE v_wide BOOLEAN DEFAULT TRUE;
  IF p_first <> '' THEN
    SELECT COUNT(*) INTO v_wide FROM (
      SELECT 1 FROM mylock_job FORCE INDEX (PRIMARY) WHERE name BETWEEN p_first AND p_last LIMIT 1 OFFSET 50000) AS beyond;
  END IF;
  SELECT j.name, r.ticket, r.holder, r.granted_at, r.waited, COALESCE(l.expires_at, r.ended_at), r.outcome, r.exit_code,
    r.broken_by, r.reason, FALSE, v_now, j.succeeded_at
  FROM (
    SELECT chosen.name, (
      SELECT s.ticket FROM mylock_run AS s FORCE INDEX (PRIMARY)
      WHERE s.name = chosen.name AND s.waited IS NOT NULL AND (s.outcome IS NOT NULL OR (
        SELECT 1 FROM mylock_claim AS c STRAIGHT_JOIN mylock_lease AS live ON live.id = c.lease_id
        WHERE c.name = s.name AND c.ticket = s.ticket AND c.lease_id = s.lease_id AND live.expires_at > v_now) IS NULL)
      ORDER BY s.name DESC, s.ticket DESC LIMIT 1) AS last_ticket
    FROM (
      (SELECT name FROM mylock_job FORCE INDEX (by_use) WHERE v_wide AND name BETWEEN p_first AND p_last
        ORDER BY repeats DESC, used_at DESC LIMIT p_most)
      UNION ALL
      (SELECT name FROM mylock_job FORCE INDEX (PRIMARY) WHERE NOT v_wide AND name BETWEEN p_first AND p_last
        ORDER BY repeats DESC, used_at DESC LIMIT p_most)) AS chosen
    LIMIT p_most) AS found
  STRAIGHT_JOIN mylock_job AS j FORCE INDEX (PRIMARY) ON j.name = found.name
  LEFT JOIN mylock_run AS r FORCE INDEX (PRIMARY) ON r.name = j.name AND r.ticket = found.last_ticket
  LEFT JOIN mylock_lease AS l ON l.id = r.lease_id AND r.outcome IS NULL
  ORDER BY j.repeats DESC, j.used_at DESC;
END
