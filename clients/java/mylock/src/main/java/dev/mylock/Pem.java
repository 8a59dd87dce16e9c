package dev.mylock;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the certificates and keys that OpenSSL writes. */
final class Pem {
    private static final Pattern CERTIFICATE = Pattern.compile("-----BEGIN CERTIFICATE-----([^-]+)-----END");
    /** An encrypted key has another label, or headers with a colon. */
    private static final Pattern KEY = Pattern.compile("-----BEGIN (RSA |EC )?PRIVATE KEY-----([^-:]+)-----END");

    private static final int INTEGER = 0x02, OCTET_STRING = 0x04, SEQUENCE = 0x30;

    private Pem() {}

    /** Returns at least one. */
    static List<Certificate> certificates(Path file) throws IOException, GeneralSecurityException {
        List<Certificate> found = new ArrayList<>();
        Matcher block = CERTIFICATE.matcher(SmallFiles.read(file));
        while (block.find()) {
            byte[] encoded = Base64.getMimeDecoder().decode(block.group(1));
            found.add(CertificateFactory.getInstance("X.509").generateCertificate(new ByteArrayInputStream(encoded)));
        }
        if (found.isEmpty()) {
            throw new IOException(file + " has no PEM certificate");
        }
        return found;
    }

    /** Returns at least one. Like OpenSSL, it reads only the files that are named by their hash. */
    static List<Certificate> certificatesIn(Path folder) throws IOException, GeneralSecurityException {
        List<Certificate> found = new ArrayList<>();
        try (DirectoryStream<Path> files = Files.newDirectoryStream(folder)) {
            for (Path file : files) {
                if (file.getFileName().toString().matches("[0-9a-f]{8}\\.\\d+") && Files.exists(file)) {
                    found.addAll(certificates(file));
                }
            }
        }
        if (found.isEmpty()) {
            throw new IOException(folder + " has no certificate that `openssl rehash` has named");
        }
        return found;
    }

    static String text(List<Certificate> certificates) throws GeneralSecurityException {
        StringBuilder text = new StringBuilder();
        for (Certificate certificate : certificates) {
            text.append("-----BEGIN CERTIFICATE-----\n")
                    .append(Base64.getMimeEncoder().encodeToString(certificate.getEncoded()))
                    .append("\n-----END CERTIFICATE-----\n");
        }
        return text.toString();
    }

    /** Returns the other half of {@code publicKey}. */
    static PrivateKey key(Path file, PublicKey publicKey) throws IOException, GeneralSecurityException {
        Matcher block = KEY.matcher(SmallFiles.read(file));
        if (!block.find()) {
            throw new IOException(file + " has no PEM private key without a passphrase");
        }
        byte[] key = Base64.getMimeDecoder().decode(block.group(2));
        if (block.group(1) != null) {
            // Java reads only PKCS #8, which is one of the older forms behind a version and its algorithm.
            key = der(SEQUENCE, der(INTEGER, new byte[1]), algorithm(publicKey), der(OCTET_STRING, key));
        }
        PrivateKey found =
                KeyFactory.getInstance(publicKey.getAlgorithm()).generatePrivate(new PKCS8EncodedKeySpec(key));
        // A server would only hang up, which looks like an outage.
        if (!arePair(found, publicKey)) {
            throw new IOException(file + " is not the key of the certificate");
        }
        return found;
    }

    private static boolean arePair(PrivateKey key, PublicKey publicKey) throws GeneralSecurityException {
        String kind = key.getAlgorithm();
        Signature test = Signature.getInstance(
                kind.equals("RSA") ? "SHA256withRSA" : kind.equals("EC") ? "SHA256withECDSA" : kind);
        test.initSign(key);
        test.update((byte) 0);
        byte[] signature = test.sign();
        test.initVerify(publicKey);
        test.update((byte) 0);
        return test.verify(signature);
    }

    /** Returns the first field of the key's encoding. */
    private static byte[] algorithm(PublicKey key) {
        byte[] encoded = key.getEncoded();
        int start = encoded[1] < 0 ? 2 + (encoded[1] & 0x7f) : 2;
        return Arrays.copyOfRange(encoded, start, start + 2 + encoded[start + 1]);
    }

    private static byte[] der(int tag, byte[]... parts) {
        int length = Arrays.stream(parts).mapToInt(part -> part.length).sum();
        int lengthBytes = (BigInteger.valueOf(length).bitLength() + 7) / 8;
        ByteArrayOutputStream value = new ByteArrayOutputStream();
        value.write(tag);
        if (length > 0x7f) {
            value.write(0x80 | lengthBytes);
        }
        for (int i = lengthBytes - 1; i >= 0; i--) {
            value.write(length >> (8 * i));
        }
        Arrays.stream(parts).forEach(part -> value.write(part, 0, part.length));
        return value.toByteArray();
    }
}
