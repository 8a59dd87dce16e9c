-- Sends the rows of a reply. Each is [claim, state, token, ahead, place, room, ms], without the nulls at its end.
CREATE PROCEDURE mylock_internal_reply(p_rows LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  SELECT j.claim DIV 1024 AS id, j.claim % 1024 AS part, COALESCE(j.state, 'present') AS state, j.token,
    CASE
      WHEN j.claim = 0 THEN j.ms
      WHEN j.state = 'pinned' THEN 50
      WHEN j.state = 'waiting' THEN LEAST(400, COALESCE(40 * ((j.place - 1) DIV j.room), 400))
      WHEN j.state = 'paused' THEN 400
    END AS ms, j.ahead, j.place, j.room
  FROM JSON_TABLE(CONCAT('[', p_rows, ']'), '$[*]' COLUMNS (
    claim BIGINT PATH '$[0]', state VARCHAR(9) CHARACTER SET ascii PATH '$[1]', token BIGINT PATH '$[2]',
    ahead BIGINT PATH '$[3]', place BIGINT PATH '$[4]', room BIGINT PATH '$[5]', ms BIGINT PATH '$[6]')) AS j;
END
