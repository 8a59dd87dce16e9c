package dev.mylock;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;

/** Asks each login for its password in clear, as IAM, PAM and LDAP do, keeps what it is sent, and denies it. */
final class ClearTextServer implements AutoCloseable {
    private static final int TLS_REQUEST_LENGTH = 32;

    final List<String> received = new CopyOnWriteArrayList<>();

    private final ServerSocket listener = new ServerSocket(0, 5, InetAddress.getLoopbackAddress());
    private final SSLContext tls = SSLContext.getInstance("TLS");
    private int sequence;

    ClearTextServer(String plugin, boolean offersTls, Path certificates) throws Exception {
        Certificate[] chain =
                Pem.certificates(certificates.resolve("server.pem")).toArray(Certificate[]::new);
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry(
                "server", Pem.key(certificates.resolve("server.key"), chain[0].getPublicKey()), new char[0], chain);
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, new char[0]);
        tls.init(keys.getKeyManagers(), null, null);
        Scene.inThread(() -> {
            while (!listener.isClosed()) {
                try (Socket socket = listener.accept()) {
                    serve(socket, plugin, offersTls);
                } catch (IOException clientLeft) {
                    received.add("(left)");
                }
            }
            return null;
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    private void serve(Socket socket, String plugin, boolean offersTls) throws IOException {
        sequence = 0;
        // The version, an id and a seed; then capabilities around a collation and a status; then the seed's rest.
        String capabilities = (offersTls ? "\17\252" : "\17\242") + "\55\2\0" + "\77\0";
        send(
                socket,
                "\n8.0.40\0\1\0\0\0" + "12345678\0" + capabilities + "\25" + "\0".repeat(10)
                        + "123456789012\0mysql_native_password\0");
        if (read(socket) == TLS_REQUEST_LENGTH) {
            socket = tls.getSocketFactory().createSocket(socket, InputStream.nullInputStream(), true);
            read(socket);
        }
        send(socket, "\376" + plugin + "\0" + (plugin.equals("dialog") ? "\5Password: " : ""));
        read(socket);
        send(socket, "\377\25\4#28000Access denied");
    }

    private void send(Socket socket, String payload) throws IOException {
        String header = (char) payload.length() + "\0\0" + (char) sequence++;
        socket.getOutputStream().write((header + payload).getBytes(ISO_8859_1));
    }

    private int read(Socket socket) throws IOException {
        byte[] header = socket.getInputStream().readNBytes(4);
        if (header.length < 4) {
            throw new IOException("the client has left");
        }
        int length = (header[0] & 0xff) | (header[1] & 0xff) << 8;
        received.add(new String(socket.getInputStream().readNBytes(length), ISO_8859_1));
        sequence++;
        return length;
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
