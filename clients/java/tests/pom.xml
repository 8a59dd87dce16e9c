<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mylock</groupId>
    <artifactId>mylock-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>mylock-tests</artifactId>
  <packaging>pom</packaging>
  <description>Tests of the built jars, on real servers</description>

  <modules>
    <module>testkit</module>
    <module>adapters</module>
    <module>conformance</module>
    <module>client</module>
    <module>migrations</module>
    <module>spring</module>
    <module>docs</module>
    <module>../../../examples/java/stock</module>
  </modules>

  <properties>
    <connector-j.version>9.7.0</connector-j.version>
    <mariadb-driver.version>3.5.11</mariadb-driver.version>
    <maven.install.skip>true</maven.install.skip>
    <maven.source.skip>true</maven.source.skip>
    <!-- A test's JVM is too short-lived for the optimising compiler to pay. -->
    <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
  </properties>
</project>
