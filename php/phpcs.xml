<?xml version="1.0"?>
<ruleset name="runctl">
    <description>PSR-12 and strict types, for all PHP in the repository.</description>

    <arg name="extensions" value="php"/>
    <arg value="s"/>

    <!-- Inputs for the wp-config.php reader, written as real sites write them. -->
    <exclude-pattern>*/wpconfig/testdata/*</exclude-pattern>

    <rule ref="PSR12"/>
    <rule ref="Generic.PHP.RequireStrictTypes"/>
    <rule ref="Generic.PHP.Syntax"/>
    <rule ref="Generic.Arrays.DisallowLongArraySyntax"/>
    <rule ref="Squiz.PHP.NonExecutableCode"/>

    <!-- Scripts both declare functions and run; classes are still held to one for each file. -->
    <rule ref="PSR1.Files.SideEffects">
        <exclude-pattern>*/(test|bench|examples)/*</exclude-pattern>
    </rule>
</ruleset>
