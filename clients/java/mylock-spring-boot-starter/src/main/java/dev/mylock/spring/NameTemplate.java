package dev.mylock.spring;

import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.expression.Expression;
import org.springframework.expression.ExpressionException;
import org.springframework.expression.ParserContext;
import org.springframework.expression.common.CompositeStringExpression;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.Assert;
import org.springframework.util.ObjectUtils;

/** Makes names from a call's arguments. It is parsed once, from the annotation, so an argument is never code. */
final class NameTemplate {
    /** By its shape, since a proxy passes it on from the object behind. */
    private static final Pattern OBJECTS_OWN_TEXT =
            Pattern.compile("[\\p{javaJavaIdentifierPart}.\\[;/]+@[0-9a-f]{1,8}");

    private final String template;
    private final Expression[] parts;
    private final List<SpelNode> operands = new ArrayList<>();
    /** The position of the argument that each variable stands for. */
    private final Map<String, Integer> variables = new HashMap<>();

    NameTemplate(String template, Method method) {
        Assert.hasLength(template, "a name is empty");
        this.template = template;
        String[] parameters = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; i < method.getParameterCount(); i++) {
            variables.putIfAbsent("p" + i, i);
            variables.putIfAbsent("a" + i, i);
            if (parameters != null) {
                variables.put(parameters[i], i);
            }
        }
        Expression whole = new SpelExpressionParser().parseExpression(template, ParserContext.TEMPLATE_EXPRESSION);
        parts = whole instanceof CompositeStringExpression many ? many.getExpressions() : new Expression[] {whole};
        for (Expression part : parts) {
            if (part instanceof SpelExpression spel) {
                check(spel.getAST(), true);
            } else {
                variables
                        .keySet()
                        .forEach(name -> Assert.isTrue(
                                !part.getExpressionString().matches("(?s).*#\\Q" + name + "\\E\\b.*"),
                                "#" + name + " is plain text outside #{...}; write a name like \"order/#{#" + name
                                        + "}\""));
            }
        }
    }

    /** SpEL reads an unknown variable as null, and its + writes a null as "null". */
    private void check(SpelNode node, boolean isOutermost) {
        if (node instanceof VariableReference) {
            String name = node.toStringAST().substring(1);
            Assert.isTrue(
                    name.equals("this") || variables.containsKey(name),
                    "#" + name + " is not a parameter; check its spelling, and compile with -parameters or use #p0");
        }
        SpelNode start = node instanceof CompoundExpression ? node.getChild(0) : node;
        Assert.isTrue(
                !(isOutermost && start instanceof PropertyOrFieldReference),
                () -> "a parameter needs a # before it; write #{#" + node.toStringAST() + "}");
        boolean isPlus = node instanceof OpPlus;
        Assert.isTrue(
                isOutermost || !isPlus,
                "a + within another expression could hide a null; write a name like \"order/#{#shop}/#{#id}\"");
        for (int i = 0; i < node.getChildCount(); i++) {
            SpelNode child = node.getChild(i);
            if (isPlus && !(child instanceof OpPlus)) {
                operands.add(child);
            }
            check(child, isPlus);
        }
    }

    List<String> names(Object[] arguments) {
        StandardEvaluationContext context = new StandardEvaluationContext();
        variables.forEach((name, position) -> context.setVariable(name, arguments[position]));
        try {
            operands.forEach(it -> text(it.getValue(new ExpressionState(context))));
            List<String> names = List.of("");
            for (Expression part : parts) {
                List<String> longer = new ArrayList<>();
                for (Object key : elements(part.getValue(context))) {
                    names.forEach(start -> longer.add(start + text(key)));
                }
                names = longer;
            }
            return names;
        } catch (ExpressionException | IllegalArgumentException e) {
            throw new IllegalArgumentException("cannot make a name of \"" + template + "\": " + e.getMessage(), e);
        }
    }

    private static Collection<?> elements(Object value) {
        if (value instanceof Collection<?> collection) {
            return collection;
        }
        return ObjectUtils.isArray(value)
                ? Arrays.asList(ObjectUtils.toObjectArray(value))
                : Collections.singleton(value);
    }

    /** Equal keys must give equal text, in every process. */
    private static String text(Object wrapped) {
        Object key = ObjectUtils.unwrapOptional(wrapped);
        Assert.notNull(key, "a key is null");
        if (key instanceof CharSequence) {
            return key.toString();
        } else if (key instanceof Enum<?> constant) {
            return constant.name();
        } else if (key instanceof BigDecimal number) {
            // Plain notation could be a billion digits long.
            BigDecimal shortest = number.stripTrailingZeros();
            return Math.abs(shortest.scale()) > 512 ? shortest.toString() : shortest.toPlainString();
        }
        String text = key.toString();
        Assert.isTrue(
                !(key instanceof Collection) && !OBJECTS_OWN_TEXT.matcher(text).matches(),
                () -> "a " + key.getClass().getSimpleName() + " has no text that could be a key; use its id");
        return text;
    }
}
