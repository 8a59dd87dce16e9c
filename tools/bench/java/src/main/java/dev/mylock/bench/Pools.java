package dev.mylock.bench;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;

/** HikariCP's pools, with a connection for each thread, so that no contestant waits for its pool. */
final class Pools {
    private record Key(String url, int threads, int client) {}

    private final Map<Key, DataSource> pools = new HashMap<>();

    DataSource get(String url, int threads, int client) throws SQLException {
        Key key = new Key(url, threads, client);
        if (!pools.containsKey(key)) {
            pools.put(key, open(url, threads));
        }
        return pools.get(key);
    }

    private static DataSource open(String url, int size) throws SQLException {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(url);
        pool.setMaximumPoolSize(size);
        // Left alone, it would still be filling during the race.
        List<Connection> all = new ArrayList<>();
        while (all.size() < size) {
            all.add(pool.getConnection());
        }
        for (Connection connection : all) {
            connection.close();
        }
        return pool;
    }
}
