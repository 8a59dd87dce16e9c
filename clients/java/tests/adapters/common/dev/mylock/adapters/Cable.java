package dev.mylock.adapters;

import dev.mylock.Connector;
import dev.mylock.testkit.Database;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.ArrayList;
import java.util.List;

/** One client's way to a real server, which a test can cut. */
final class Cable implements Connector {
    private final Database database;
    private final List<Connection> connections = new ArrayList<>();
    private boolean isCut;

    Cable(Database database) {
        this.database = database;
    }

    @Override
    public synchronized Connection open() throws SQLException {
        if (isCut) {
            throw new SQLNonTransientConnectionException("the cable is cut", "08001");
        }
        Connection connection = database.connect();
        connections.add(connection);
        return connection;
    }

    synchronized void cut() throws SQLException {
        isCut = true;
        for (Connection connection : connections) {
            connection.abort(Runnable::run);
        }
        connections.clear();
    }

    synchronized void mend() {
        isCut = false;
    }
}
