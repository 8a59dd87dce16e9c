package dev.mylock;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/**
 * Reads a URL's files for one login, so that they can be rotated. Drivers take keys only from key stores on disk, so it
 * writes those, which only this user can read, and deletes them when it is closed.
 */
final class LoginFiles implements AutoCloseable {
    /** The cheapest to write and read. */
    static final String STORE_TYPE = "JKS";

    final String storePassword = UUID.randomUUID().toString();

    private final MysqlUrl url;
    private final List<Path> stores = new ArrayList<>();

    LoginFiles(MysqlUrl url) {
        this.url = url;
    }

    String password() throws IOException {
        return url.passwordFile == null
                ? url.password
                : SmallFiles.read(url.passwordFile).split("\r?\n", 2)[0];
    }

    /** Returns the URL's own, or if it names none, the JVM's. */
    List<Certificate> authorities() throws IOException, GeneralSecurityException {
        List<Certificate> trusted = new ArrayList<>();
        if (url.sslCa != null) {
            trusted.addAll(Pem.certificates(url.sslCa));
        }
        if (url.sslCapath != null) {
            trusted.addAll(Pem.certificatesIn(url.sslCapath));
        }
        if (trusted.isEmpty()) {
            TrustManagerFactory system = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            system.init((KeyStore) null);
            trusted.addAll(Arrays.asList(((X509TrustManager) system.getTrustManagers()[0]).getAcceptedIssuers()));
        }
        return trusted;
    }

    /** Returns the URL of a store with the authorities. */
    String trustStore() throws IOException, GeneralSecurityException {
        KeyStore store = emptyStore();
        for (Certificate authority : authorities()) {
            store.setCertificateEntry("authority" + store.size(), authority);
        }
        return write(store);
    }

    /** Returns the URL of a store with the client's certificate and key. */
    String keyStore() throws IOException, GeneralSecurityException {
        Certificate[] chain = Pem.certificates(url.sslCert).toArray(new Certificate[0]);
        KeyStore store = emptyStore();
        store.setKeyEntry("client", Pem.key(url.sslKey, chain[0].getPublicKey()), storePassword.toCharArray(), chain);
        return write(store);
    }

    private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(STORE_TYPE);
        store.load(null, null);
        return store;
    }

    private String write(KeyStore store) throws IOException, GeneralSecurityException {
        Path file = Files.createTempFile("mylock-", ".jks");
        stores.add(file);
        try (OutputStream out = Files.newOutputStream(file)) {
            store.store(out, storePassword.toCharArray());
        }
        return file.toUri().toString();
    }

    /** It cannot fail, or a connection that has just been made would be left open. */
    @Override
    public void close() {
        stores.forEach(store -> store.toFile().delete());
    }
}
