package dev.mylock;

import dev.mylock.testkit.Database;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;

/** Sees each statement before it is sent, and returns the one to send. */
interface Tap {
    String pass(String sql) throws SQLException;

    /** Sees each statement that the server has carried out. Throwing loses its reply. */
    default void replied(String sql) throws SQLException {}

    static void install(Database database, Tap tap) throws SQLException, InterruptedException {
        install(database.url(), database.name(), tap);
    }

    static void install(String url, String database, Tap tap) throws SQLException, InterruptedException {
        Installer.install(tap.connector(url), false, database);
    }

    default Connector connector(String url) {
        return () -> wrap(Connection.class, DriverManager.getConnection(url), this);
    }

    private static <T> T wrap(Class<T> type, T real, Tap tap) {
        InvocationHandler handler = (Object proxy, Method method, Object[] arguments) -> {
            if (method.getName().equals("execute")) {
                arguments[0] = tap.pass((String) arguments[0]);
            }
            try {
                Object result = method.invoke(real, arguments);
                if (method.getName().equals("execute")) {
                    tap.replied((String) arguments[0]);
                }
                return result instanceof Statement statement ? wrap(Statement.class, statement, tap) : result;
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        };
        return type.cast(Proxy.newProxyInstance(Tap.class.getClassLoader(), new Class<?>[] {type}, handler));
    }
}
