-- Inserts a lease. The server picks its id, at random: a late copy of a request, or a server
-- that has lost commits, can then never bring an old lease back.
CREATE PROCEDURE mylock_internal_new_lease(
  p_kind VARCHAR(16) CHARACTER SET ascii,
  p_holder VARCHAR(255) CHARACTER SET utf8mb4,
  -- NULL for no expiry.
  p_ttl BIGINT,
  -- The lease that a claim is moving from, or NULL. The new id ends in the same 16 bits, by which
  -- a client that abandons the claim is told from one that has mistaken its token.
  INOUT io_lease BIGINT)
SQL SECURITY INVOKER
BEGIN
  DECLARE v_random BIGINT DEFAULT CAST(CONV(LEFT(SHA2(CONCAT(UUID(), RAND()), 256), 15), 16, 10) AS SIGNED);
  SET io_lease = v_random - v_random % 65536 + COALESCE(io_lease, v_random) % 65536;
  INSERT INTO mylock_lease (id, kind, holder, ttl, expires_at)
  VALUES (io_lease, p_kind, p_holder, p_ttl, COALESCE(
    TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + p_ttl, 9223372036854775807));
END
