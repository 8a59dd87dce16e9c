// Ten threads each read a balance and write it back, under a lock that ends with the transaction.
//
// After `mylock init`, with JDBC_URL set to jdbc:mysql://host/database?user=...&password=...:
//   java -cp DRIVER.jar Deposits.java

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

public class Deposits {
    private static final String URL = System.getenv("JDBC_URL");

    static int deposit(int amount) throws SQLException {
        try (Connection connection = DriverManager.getConnection(URL);
                PreparedStatement begin = connection.prepareStatement("CALL mylock_begin(?, ?, 30)");
                PreparedStatement write =
                        connection.prepareStatement("UPDATE example_account SET balance = ? WHERE id = 1")) {
            connection.setAutoCommit(false);
            begin.setString(1, "account/1");
            begin.setString(2, Thread.currentThread().getName());
            try (ResultSet row = begin.executeQuery()) {
                if (!row.next() || row.getObject("token") == null) {
                    throw new SQLException("account/1 is still busy after 30 seconds");
                }
            }
            int balance = balance(connection) + amount;
            write.setInt(1, balance);
            write.executeUpdate();
            connection.commit(); // Frees the lock, as a rollback or a lost connection would.
            return balance;
        }
    }

    static int balance(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("SELECT balance FROM example_account WHERE id = 1")) {
            row.next();
            return row.getInt(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(10);
        try (Connection connection = DriverManager.getConnection(URL);
                Statement setup = connection.createStatement()) {
            setup.execute("CREATE TABLE IF NOT EXISTS example_account (id INT PRIMARY KEY, balance INT)");
            setup.execute("REPLACE INTO example_account VALUES (1, 0)");
            Callable<Integer> task = () -> deposit(5);
            for (Future<Integer> done : threads.invokeAll(Collections.nCopies(10, task))) {
                done.get();
            }
            System.out.println("balance " + balance(connection));
        } finally {
            threads.shutdown();
        }
    }
}
