<?xml version="1.0"?>
<ruleset name="runctl">
    <description>PSR-12 and strict types, for all PHP in the repository.</description>

    <arg name="extensions" value="php"/>
    <arg value="s"/>
    <!-- Syntax newer than the oldest supported PHP is judged by that version's rules. -->
    <config name="php_version" value="80100"/>

    <rule ref="PSR12"/>
    <rule ref="Generic.PHP.RequireStrictTypes"/>
    <rule ref="Generic.PHP.Syntax"/>
    <rule ref="Generic.Arrays.DisallowLongArraySyntax"/>
    <rule ref="Squiz.PHP.NonExecutableCode"/>

    <!-- Scripts both declare functions and run; classes are still held to one for each file. -->
    <rule ref="PSR1.Files.SideEffects">
        <exclude-pattern>*/(test|bench|examples|testdata)/*</exclude-pattern>
    </rule>
</ruleset>
