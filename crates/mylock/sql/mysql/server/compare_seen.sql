-- Refuses a client that knows another installation, and starts the pause if this server has never
-- drawn the client's last token: it has then lost commits, however much it looks like the old one.
CREATE PROCEDURE mylock_internal_compare_seen(p_seen LONGTEXT CHARACTER SET utf8mb4)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_installation, v_name, v_text LONGBLOB;
  DECLARE v_token, v_highest BIGINT;
  DECLARE v_same, v_behind BOOLEAN;
  IF LENGTH(p_seen) < 4096 AND JSON_VALID(p_seen) THEN
    SET v_installation = JSON_UNQUOTE(JSON_EXTRACT(p_seen, '$.installation')),
      v_name = JSON_UNQUOTE(JSON_EXTRACT(p_seen, '$.name')), v_text = JSON_UNQUOTE(JSON_EXTRACT(p_seen, '$.token'));
  END IF;
  -- The colons count the keys, a repeated one too.
  IF v_installation IS NULL OR LENGTH(p_seen) - LENGTH(REPLACE(p_seen, ':', '')) <> IF(CONCAT(v_name, v_text) IS NULL, 1, 3)
    OR p_seen REGEXP '"(installation|name)"\\s*+:\\s*+[^"]|"token"\\s*+:\\s*+[^1-9]'
    OR CONVERT(CONCAT(v_text, '/', v_name) USING ascii) NOT REGEXP '^[0-9]{1,16}/([0-9a-fA-F]{2}){1,512}$'
    OR NOT CAST(CONVERT(UNHEX(v_name) USING utf8mb4) AS BINARY) <=> UNHEX(v_name)
  THEN
    CALL mylock_internal_fail(64, 'seen must be JSON with an installation, and the last token with its name in hex if there is one');
  END IF;
  SET v_token = v_text;
  CALL mylock_internal_start_reading();
  -- No pause or clock puts tokens further ahead than this.
  SELECT s.installation = v_installation, v_token > GREATEST(s.ticket_floor, k.last_ticket),
    TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + s.max_ttl + 86400000000
  INTO v_same, v_behind, v_highest
  FROM mylock_settings AS s LEFT JOIN mylock_counter AS k ON k.slot = COALESCE(CRC32(UNHEX(v_name)) % 16384, 0) WHERE s.id = 1;
  IF NOT v_same THEN
    CALL mylock_internal_fail(78, 'this is another installation than the one this client began with; check the URL, and connect again');
  ELSEIF v_behind AND v_token > v_highest THEN
    CALL mylock_internal_fail(64, 'no server can have issued the token in seen; check the client, and the servers'' clocks');
  ELSEIF v_behind THEN
    CALL mylock_internal_refuse_replica();
    -- Another client may have told it meanwhile.
    UPDATE mylock_settings SET ticket_floor = v_token WHERE id = 1 AND ticket_floor < v_token;
    IF ROW_COUNT() = 1 THEN
      CALL mylock_internal_record('moved');
    END IF;
  END IF;
  COMMIT AND NO CHAIN NO RELEASE;
END
