-- The row of a reply for a claim that has been taken away, with who did that and why if that is known.
CREATE PROCEDURE mylock_internal_broken_row(p_lease BIGINT, p_claim BIGINT, OUT o_row TEXT CHARACTER SET ascii)
SQL SECURITY INVOKER
BEGIN
  SELECT CONCAT_WS(',', CONCAT('[', p_claim), '"broken"',
    CONCAT('null,null,null,null,"', HEX(MAX(broken_by)), '"'), CONCAT('"', HEX(MAX(reason)), '"'))
  INTO o_row FROM mylock_break WHERE lease_id = p_lease AND claim_id = p_claim;
  SET o_row = CONCAT(o_row, ']');
END
