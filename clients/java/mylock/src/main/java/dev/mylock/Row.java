package dev.mylock;

import java.nio.charset.StandardCharsets;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.util.HashMap;
import java.util.Map;

/** One row of a reply, by the names of its columns. */
final class Row {
    private final Map<String, String> values = new HashMap<>();

    Row(ResultSet rows) throws SQLException {
        ResultSetMetaData columns = rows.getMetaData();
        for (int i = 1; i <= columns.getColumnCount(); i++) {
            int type = columns.getColumnType(i);
            byte[] bytes = type == Types.VARBINARY || type == Types.LONGVARBINARY ? rows.getBytes(i) : null;
            String value = bytes == null ? rows.getString(i) : new String(bytes, StandardCharsets.UTF_8);
            values.put(columns.getColumnLabel(i), value);
        }
    }

    String text(String column) {
        return values.get(column);
    }

    /** Returns 0 for NULL. */
    long number(String column) {
        return text(column) == null ? 0 : Long.parseLong(text(column));
    }

    boolean is(String state) {
        return state.equals(text("state"));
    }
}
