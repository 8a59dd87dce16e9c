// A program written for a hand-made lock table: an OUT parameter, and a new connection for each call.
//
// After `mylock init --compat`, with JDBC_URL set to jdbc:mysql://host/database?user=...&password=...:
//   java -cp DRIVER.jar Compat.java

import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Types;

public class Compat {
    static boolean call(String procedure, String name, String holder) throws SQLException {
        try (Connection connection = DriverManager.getConnection(System.getenv("JDBC_URL"));
                CallableStatement call = connection.prepareCall("{call " + procedure + "(?, ?, ?)}")) {
            call.setString(1, name);
            call.setString(2, holder);
            call.registerOutParameter(3, Types.TINYINT);
            call.execute();
            return call.getInt(3) == 1;
        }
    }

    public static void main(String[] arguments) throws SQLException {
        System.out.println("web-1 acquires: " + call("acquire_lock", "import", "web-1"));
        System.out.println("web-2 acquires: " + call("acquire_lock", "import", "web-2"));
        System.out.println("web-2 releases: " + call("release_lock", "import", "web-2"));
        System.out.println("web-1 releases: " + call("release_lock", "import", "web-1"));
    }
}
