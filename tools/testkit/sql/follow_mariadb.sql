SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos;
CHANGE MASTER TO
  MASTER_HOST = '127.0.0.1', MASTER_PORT = {port},
  MASTER_USER = 'root', MASTER_PASSWORD = '{password}',
  MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1;
START REPLICA;
