-- Sends a reply: the lease's row, those of mylock_internal_join_all, and then
-- p_rows. Each of those is [claim, state, token, ahead, place, room, who broke it, why], without the nulls at its end.
CREATE PROCEDURE mylock_internal_reply(
  p_state VARCHAR(9) CHARACTER SET ascii, p_trust BIGINT, p_placed JSON, p_base BIGINT, p_ahead BIGINT, p_alone BLOB,
  p_rows LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  SELECT 0 AS id, 0 AS part, p_state AS state, NULL AS token, p_trust AS ms, NULL AS ahead, NULL AS place, NULL AS room,
    NULL AS broken_by, NULL AS reason
  UNION ALL
  SELECT j.id, COALESCE(j.part, 0), IF(FIND_IN_SET(j.n, p_alone), _ascii'held', _ascii'waiting'), p_base + j.n, 0, p_ahead, NULL, NULL, NULL, NULL
  FROM JSON_TABLE(p_placed, '$[*]' COLUMNS (n FOR ORDINALITY, id BIGINT PATH '$.id', part INT PATH '$.part')) AS j
  UNION ALL
  SELECT j.claim DIV 1024, j.claim % 1024, COALESCE(j.state, _ascii'present'), j.token,
    IF(j.state IN ('pinned', 'again'), 50, LEAST(400, IF(j.state = 'paused', 400, COALESCE(40 * ((j.place - 1) DIV j.room), 0)))),
    j.ahead, j.place, j.room, UNHEX(j.broken_by), UNHEX(j.reason)
  FROM JSON_TABLE(CONCAT_WS('', '[', p_rows, ']'), '$[*]' COLUMNS (
    claim BIGINT PATH '$[0]', state VARCHAR(9) CHARACTER SET ascii PATH '$[1]', token BIGINT PATH '$[2]',
    ahead BIGINT PATH '$[3]', place BIGINT PATH '$[4]', room BIGINT PATH '$[5]',
    broken_by VARCHAR(2040) CHARACTER SET ascii PATH '$[6]', reason VARCHAR(8000) CHARACTER SET ascii PATH '$[7]')) AS j;
END
